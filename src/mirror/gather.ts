/**
 * Turns one source into notices, by calling the pure `decide` and fetching what it asks for. Both the operator and
 * `explain` use this.
 */
import { getOrCompute } from "../api/collections.ts";
import type { Verdict } from "../api/outcomes.ts";
import type { MirrorPolicy } from "../api/policy.ts";
import type { Source } from "../api/source.ts";
import type { CpuLimiter } from "../runtime/rate-limiter.ts";
import { Analysis } from "./analysis.ts";
import { decide, decideOnReferences, type Decision, type Facts, type NodeSearch } from "./decide.ts";
import type { NodePods } from "./node-pods.ts";
import { skip, type Notice, type Skip } from "./notice.ts";
import { decideOnNode } from "./on-node.ts";
import type { Subjects } from "./subjects.ts";

export interface FactReaders extends Omit<Facts, "isNamespace"> {
  /**
   * An answer of false must come from a read made after the source arrived, or a brand-new namespace could be missed.
   */
  namespaceExists: (name: string) => Promise<boolean>;
  /** If either of these is absent, a policy that needs it is yielded with `needsLookup`. */
  nodePods?: Pick<NodePods, "find">;
  subjects?: Pick<Subjects, "references">;
  cpu?: CpuLimiter;
}

export interface Decided {
  policy: MirrorPolicy;
  results: (Notice | Skip)[];
  /** An API request failed, so `results` may be incomplete. */
  error?: unknown;
  needsLookup?: boolean;
}

const NO_REFERENCE: Verdict = {
  outcome: "NoTargetNamed",
  why: "neither the object that the Event is about nor its owners have a field in find.subjectRefs",
};

/**
 * Yields once for each policy. Policies that need no API request come first, so that they never wait for the others.
 */
export async function* noticesFor(
  source: Source,
  policies: readonly MirrorPolicy[],
  { nowMs, namespaces, namespaceExists, nodePods, subjects, cpu }: FactReaders,
): AsyncIterable<Decided> {
  const analysis = new Analysis(source);
  const answers = new Map<string, boolean>();
  const facts: Facts = { nowMs, namespaces, isNamespace: (word) => answers.get(word) };
  const compute = (
    policy: MirrorPolicy,
    work = (): Decision[] => decide(source, policy, facts, analysis),
  ): Decisions => {
    // An exception under one policy must not stop the other policies.
    const guarded = (): Decision[] => {
      try {
        return work();
      } catch (error) {
        return [skip({ policy, source }, { outcome: "Rejected", why: `event-mirror has a bug: ${String(error)}` })];
      }
    };
    return cpu ? cpu.run(guarded) : guarded();
  };

  const needRequests: [MirrorPolicy, Decision[]][] = [];
  for (const policy of policies) {
    const decisions = await compute(policy);
    if (decisions.some(({ action }) => action !== "deliver" && action !== "skip"))
      needRequests.push([policy, decisions]);
    else yield { policy, results: resultsIn(decisions) };
  }
  if (needRequests.length === 0) return;

  // Each request is sent once, and all the policies share its result or its error.
  const questions = new Map<string, Promise<unknown>>();
  const ask = (word: string): Promise<unknown> =>
    getOrCompute(questions, word, async () => answers.set(word, await namespaceExists(word)));
  const lists = new Map<NodeSearch["seek"], ReturnType<NodePods["find"]>>();
  for (const [policy, first] of needRequests) {
    let decisions = first;
    let error: unknown;
    let needsLookup = false;
    try {
      if (first[0]?.action === "ask") {
        await Promise.all(first[0].words.map(ask));
        decisions = await compute(policy);
      }
      for (const search of decisions.filter((decision) => decision.action === "search")) {
        if (!nodePods) {
          needsLookup = true;
          break;
        }
        const pods = await getOrCompute(lists, search.seek, () => nodePods.find(search, policies));
        decisions.push(...(await compute(policy, () => decideOnNode(search, pods, facts))));
      }
      const read = decisions.find((decision) => decision.action === "read");
      if (read && !subjects) needsLookup = true;
      if (read && subjects) {
        for await (const references of subjects.references(read)) {
          decisions.push(...(await compute(policy, () => decideOnReferences(read, references, facts))));
        }
        if (resultsIn(decisions).length === 0) decisions.push(skip(read, NO_REFERENCE));
      }
    } catch (failure) {
      error = failure;
    }
    yield { policy, results: resultsIn(decisions), error, needsLookup };
  }
}

type Decisions = Decision[] | Promise<Decision[]>;

/**
 * Applies `target.owner`, which adds or substitutes a notice for the target's top owner. The two notices are written
 * independently.
 */
function resultsIn(decisions: readonly Decision[]): (Notice | Skip)[] {
  const results: (Notice | Skip)[] = [];
  for (const decision of decisions) {
    if (decision.action === "skip") results.push(decision);
    if (decision.action !== "deliver") continue;
    const { owner } = decision.policy.spec.target;
    if (owner !== "Only") results.push(decision);
    if (owner !== "None") results.push({ ...decision, recipient: "owner" });
  }
  return results;
}
