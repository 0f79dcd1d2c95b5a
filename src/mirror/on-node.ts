/** Finishes what `decide` began, once the pods on the source's node have been listed. */
import { groupBy } from "../api/collections.ts";
import { POD } from "../api/kinds.ts";
import { LIMITS } from "../api/limits.ts";
import type { Target } from "../api/live-object.ts";
import { hasAll } from "../api/selector.ts";
import { cutToBytes } from "../message/text.ts";
import { address, type Facts, type NodeSearch } from "./decide.ts";
import { TOO_MANY_TARGETS } from "./find.ts";
import type { PodOnNode } from "./node-pods.ts";
import { skip, type Notice, type Skip } from "./notice.ts";
import { existedBy } from "./resolve.ts";

/** `pods` is undefined if the source is about a NodeClaim that has no node. */
export function decideOnNode(
  search: NodeSearch,
  pods: readonly PodOnNode[] | undefined,
  facts: Facts,
): (Notice | Skip)[] {
  if (pods) return search.seek === "all" ? everyPod(search, pods, facts) : namedPods(search, pods, facts);
  const why = `the ${search.source.subject.kind} has no Node yet, or no longer exists`;
  return [skip(search, { outcome: "NodeNotFound", why })];
}

function everyPod(search: NodeSearch, pods: readonly PodOnNode[], facts: Facts): (Notice | Skip)[] {
  const { annotations: wanted = {}, resources: anyOf = [] } = search.policy.spec.find.podsOnNode ?? {};
  // An annotation such as do-not-disrupt has no effect once its pod is terminating.
  const takesTerminating = Object.keys(wanted).length === 0;
  const concerned = pods.filter(
    ({ live, annotations, resources = [], terminating }) =>
      existedBy(live, search.source.seen) &&
      live.staticUid === undefined &&
      live.controller?.kind !== "DaemonSet" &&
      (takesTerminating || !terminating) &&
      hasAll(annotations, wanted) &&
      (anyOf.length === 0 || anyOf.some((resource) => resources.includes(resource))),
  );
  if (concerned.length > LIMITS.targetsPerSource) return [skip(search, TOO_MANY_TARGETS)];
  if (concerned.length > 0) return addressPods(search, concerned, facts);
  return [skip(search, { outcome: "NoPodsOnNode", why: "no pod on the node matches find.podsOnNode" })];
}

function namedPods(search: NodeSearch, pods: readonly PodOnNode[], facts: Facts): (Notice | Skip)[] {
  const byName = groupBy(pods, ({ name }) => name);

  const found: PodOnNode[] = [];
  const skips: Skip[] = [];
  for (const { name, within, pods: meant } of search.found.bareNames) {
    const matches = (byName.get(name) ?? []).filter(({ namespace }) => within?.has(namespace) ?? true);
    const target = podTarget("", cutToBytes(name, 253));
    if (matches.length > meant) {
      const why = "pods in several namespaces on the node have that name; capture a namespace in find.patterns";
      skips.push(skip(search, { outcome: "Ambiguous", why }, target));
    } else if (matches.length > 0) {
      found.push(...matches);
    } else {
      skips.push(skip(search, { outcome: "TargetNotFound", why: "no pod on the node has that name" }, target));
    }
  }
  return [...addressPods(search, found, facts), ...skips];
}

function addressPods(search: NodeSearch, pods: PodOnNode[], facts: Facts): (Notice | Skip)[] {
  const addressees = pods.map(({ namespace, name, live }) => ({
    candidate: { kind: POD.kind, namespace, name, ownsBareName: search.seek === "names" },
    target: podTarget(namespace, name),
    resource: POD,
    live,
  }));
  return address(search, search.found, addressees, facts);
}

function podTarget(namespace: string, name: string): Target {
  return { apiVersion: POD.apiVersion, kind: POD.kind, namespace, name };
}
