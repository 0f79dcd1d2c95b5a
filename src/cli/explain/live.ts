/**
 * `explain` against a live cluster. It lists the sources once, and runs the operator's own `noticesFor` and `resolve`.
 */
import pMap from "p-map";
import { groupBy } from "../../api/collections.ts";
import { describeProblem, labelKeysOf, type MirrorPolicy } from "../../api/policy.ts";
import type { Origin } from "../../api/reporter.ts";
import { eventSchema, toSource, type Source } from "../../api/source.ts";
import type { Client } from "../../kube/client.ts";
import { ApiUnavailableError, Discovery } from "../../kube/discovery.ts";
import { ApiError, hasCode } from "../../kube/errors.ts";
import { pages } from "../../kube/list-watch.ts";
import { noticesFor } from "../../mirror/gather.ts";
import { NodePods } from "../../mirror/node-pods.ts";
import { skip } from "../../mirror/notice.ts";
import { resolve } from "../../mirror/resolve.ts";
import { sourceCollections } from "../../mirror/source-watch.ts";
import { Subjects } from "../../mirror/subjects.ts";
import { spellingsIn } from "../../policy/compile.ts";
import { unknownKinds } from "../../policy/readiness.ts";
import { systemClock as clock } from "../../runtime/clock.ts";
import { namespaceKey, ObjectReader } from "../../targets/reader.ts";
import type { NamedSpec } from "../input/policies.ts";
import type { Progress } from "../output/progress.ts";
import { number } from "../output/terminal.ts";
import type { Finding, Findings } from "./findings.ts";
import { activePolicies } from "./policies.ts";

interface Sinks {
  findings: Findings;
  progress: Progress;
}

const WORKERS = 8;
/** With at least this many targets of one kind in a namespace, one list is quicker than a GET for each. */
const LIST_FROM = 10;

export async function explainLive(client: Client, specs: readonly NamedSpec[], sinks: Sinks): Promise<void> {
  const { findings, progress } = sinks;
  const discovery = new Discovery(client);
  await discovery.learn(specs.flatMap(({ spec }) => spellingsIn(spec)));
  const policies = activePolicies(specs, () => discovery.resources, findings);
  for (const policy of policies) {
    findings.notes.push(
      ...unknownKinds(policy, discovery).map((it) => `Policy ${policy.name}: ${describeProblem(it)}.`),
    );
  }

  // All sources share one arrival time, so that each object is read once however many Events name it.
  const since = clock.now();
  const objects = new ObjectReader(client, clock);
  objects.keepLabels(labelKeysOf(policies));
  // ObjectReader caches a 403 for all namespaces. Under -n, sharing that cache would reveal another namespace's name in
  // an error, and deny the tenant their own namespace.
  const namespaces = findings.namespace ? new ObjectReader(client, clock) : objects;
  const namespaceExists = async (name: string): Promise<boolean> => {
    try {
      return Boolean(await namespaces.get(namespaceKey(name), since));
    } catch (error) {
      if (!hasCode(error, 403)) throw error;
      return findings.assumeNamespace(name);
    }
  };
  const facts = {
    nowMs: clock.wallTime(),
    namespaceExists,
    nodePods: new NodePods(client, discovery),
    subjects: new Subjects(client, discovery),
  };
  const sources = await listSources(client, policies, sinks);
  const decided = await mapWithProgress(sources, "Deciding", progress, async (source) => {
    const found: Finding[][] = [];
    for await (const { policy, results, error } of noticesFor(source, policies, facts)) {
      found.push(results, error === undefined ? [] : [failed({ policy, source }, error, findings)]);
    }
    return found.flat();
  });

  // Other tenants' objects are not looked up, so a view of one namespace needs no rights in the others.
  const notices = decided.filter((result) => result.action === "deliver").filter((it) => findings.concerns(it));
  for (const alike of groupBy(notices, ({ resource, target }) => `${resource.plural} ${target.namespace}`).values()) {
    const [{ resource, target }] = alike;
    // A failed list is ignored. Each target is then read with a GET, which reports its own error.
    if (alike.length >= LIST_FROM)
      await objects.fill(client, resource, { namespace: target.namespace }).catch(() => undefined);
  }
  const resolved = await mapWithProgress(notices, "Looking up targets", progress, (notice) =>
    resolve(notice, { objects, discovery, clock }, since).catch((error: unknown) => [failed(notice, error, findings)]),
  );
  for (const finding of [...decided.filter((result) => result.action === "skip"), ...resolved]) findings.add(finding);
  findings.noteUnchecked("You may not get every namespace");
}

/** Returns the Events that at least one policy admits. */
async function listSources(
  client: Client,
  policies: readonly MirrorPolicy[],
  { findings, progress }: Sinks,
): Promise<Source[]> {
  const sources: Source[] = [];
  const collections = sourceCollections(policies);
  for (const collection of collections) {
    try {
      for await (const { items } of pages(client, collection)) {
        for (const source of Array.from(items, (item) => toSource(eventSchema.parse(item), clock.wallTime()))) {
          if (findings.count(source, policies)) sources.push(source);
        }
        progress(() => `Reading Events: ${number(findings.events)}`);
      }
      findings.lists.allowed++;
    } catch (error) {
      if (!concernsOneRequest(error)) throw error;
      if (hasCode(error, 403)) findings.lists.forbidden++;
      findings.failures.add(findings.hides(collection.namespace) ? withheld("list Events", error) : error.message);
    }
  }

  if (collections.length > 0) {
    const names = collections.map(({ namespace }) => namespace).join(", ");
    const where = findings.namespace ? "source.namespaces" : `${names} (source.namespaces)`;
    findings.notes.push(`Events were sought in ${where}, and those about Pods only where source.kinds lists Pod.`);
  }
  return sources;
}

/** Runs `work` on several items at a time, and returns the findings in the order of the items. */
async function mapWithProgress<T>(
  items: readonly T[],
  doing: string,
  progress: Progress,
  work: (item: T) => Promise<Finding[]>,
): Promise<Finding[]> {
  let done = 0;
  const workAndReport = async (item: T): Promise<Finding[]> => {
    const found = await work(item);
    done++;
    progress(() => `${doing}: ${number(done)} of ${number(items.length)}`);
    return found;
  };
  const results = await pMap(items, workAndReport, { concurrency: WORKERS });
  return results.flat();
}

/** Turns a failed lookup into a finding. The operator would retry it, but `explain` reports it and continues. */
function failed(origin: Origin<MirrorPolicy>, error: unknown, findings: Findings): Finding {
  if (!concernsOneRequest(error)) throw error;
  findings.failures.add("Some targets could not be looked up. They have the outcome Forbidden or Deferred.");
  const why = findings.hides(origin.target?.namespace) ? withheld("look something up", error) : error.message;
  return skip(origin, { outcome: hasCode(error, 403) ? "Forbidden" : "Deferred", why }, origin.target);
}

/** Replaces an error message that would name an object in another tenant's namespace. */
function withheld(action: string, error: Error): string {
  const code = error instanceof ApiError ? `: ${error.code}` : "";
  return `Cannot ${action} outside this namespace${code}. For the details, run explain without -n`;
}

/**
 * Whether other requests may still succeed after this error. They cannot if the server is unreachable or returns 401.
 */
function concernsOneRequest(error: unknown): error is Error {
  return (error instanceof ApiError && error.code !== 401) || error instanceof ApiUnavailableError;
}
