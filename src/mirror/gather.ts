/** From one source to its notices: gather the facts, and call the pure `decide`. The operator and `explain` share it. */
import { getOrCompute } from "../api/collections.ts";
import type { MirrorPolicy } from "../api/policy.ts";
import type { Source } from "../api/source.ts";
import type { CpuLimiter } from "../runtime/rate-limiter.ts";
import { Analysis } from "./analysis.ts";
import { decide, type Decision, type Facts, type NodeSearch } from "./decide.ts";
import type { NodePods } from "./node-pods.ts";
import { skip, type Notice, type Skip } from "./notice.ts";
import { decideOnNode } from "./on-node.ts";

export interface FactReaders extends Omit<Facts, "isNamespace"> {
  /** A "no" must be from after the source was received, so that a namespace that is as new as the source counts too. */
  namespaceExists: (name: string) => Promise<boolean>;
  nodePods: Pick<NodePods, "find">;
  cpu?: CpuLimiter;
}

export interface Decided {
  policy: MirrorPolicy;
  results: (Notice | Skip)[];
  /** A fact could not be read, so there may be more results than these. */
  error?: unknown;
}

/** Yields once for each policy: first those that the text settles, and then those that need a request. */
export async function* noticesFor(
  source: Source,
  policies: readonly MirrorPolicy[],
  { nowMs, namespaces, namespaceExists, nodePods, cpu }: FactReaders,
): AsyncIterable<Decided> {
  const analysis = new Analysis(source);
  const answers = new Map<string, boolean>();
  const facts: Facts = { nowMs, namespaces, isNamespace: (word) => answers.get(word) };
  const compute = (
    policy: MirrorPolicy,
    work = (): Decision[] => decide(source, policy, facts, analysis),
  ): Decisions => {
    // A bug that one policy runs into must not cost the others their turn.
    const guarded = (): Decision[] => {
      try {
        return work();
      } catch (error) {
        return [skip({ policy, source }, { outcome: "Rejected", why: `event-mirror has a bug: ${String(error)}` })];
      }
    };
    return cpu ? cpu.run(guarded) : guarded();
  };

  const unsettled: [MirrorPolicy, Decision[]][] = [];
  for (const policy of policies) {
    const decisions = await compute(policy);
    if (decisions.some(({ action }) => action === "ask" || action === "search")) unsettled.push([policy, decisions]);
    else yield { policy, results: resultsIn(decisions) };
  }
  if (unsettled.length === 0) return;

  // Policies share each request, and its failure.
  const questions = new Map<string, Promise<unknown>>();
  const ask = (word: string): Promise<unknown> =>
    getOrCompute(questions, word, async () => answers.set(word, await namespaceExists(word)));
  const lists = new Map<NodeSearch["seek"], ReturnType<NodePods["find"]>>();
  for (const [policy, first] of unsettled) {
    let decisions = first;
    let error: unknown;
    try {
      if (first[0]?.action === "ask") {
        await Promise.all(first[0].words.map(ask));
        decisions = await compute(policy);
      }
      for (const search of decisions.filter((decision) => decision.action === "search")) {
        const pods = await getOrCompute(lists, search.seek, () => nodePods.find(search, policies));
        decisions.push(...(await compute(policy, () => decideOnNode(search, pods, facts))));
      }
    } catch (failure) {
      error = failure;
    }
    yield { policy, results: resultsIn(decisions), error };
  }
}

type Decisions = Decision[] | Promise<Decision[]>;

/** Under `target.owner`, a target's top owner gets a notice too, or instead. The two are written independently. */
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
