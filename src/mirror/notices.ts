/** From one source to its notices: gather the facts, and call the pure `decide`. The operator and `explain` share it. */
import { skip, type Notice, type Skip } from "../api/notice.ts";
import type { Policy } from "../api/policy.ts";
import type { Origin } from "../api/recorder.ts";
import type { Source } from "../api/source.ts";
import { withOwner } from "../delivery/resolve.ts";
import { decide, type Facts, type NodeSearch } from "./decide.ts";
import type { NodePods } from "./node-pods.ts";
import { decideOnNode } from "./on-node.ts";

/** A fact that this policy needs could not be read. */
export interface Failure extends Origin {
  action: "fail";
  error: unknown;
}

export interface Gathering extends Facts {
  nodePods: Pick<NodePods, "find">;
  /** When the source was received. A list of pods from before that is not taken on trust. */
  since: number;
}

/** Yields a policy's results at a time: first all that the text settles, and then what needs the pods on the node. */
export async function* noticesFor(
  source: Source,
  policies: readonly Policy[],
  facts: Gathering,
): AsyncIterable<(Notice | Skip | Failure)[]> {
  const searches: NodeSearch[] = [];
  for (const policy of policies) {
    const results: (Notice | Skip)[] = [];
    for (const decision of guarded({ policy, source }, () => decide(source, policy, facts))) {
      if (decision.action === "search") searches.push(decision);
      else results.push(decision);
    }
    yield results.flatMap(addressed);
  }

  const lists: Partial<Record<NodeSearch["seek"], ReturnType<NodePods["find"]>>> = {};
  for (const search of searches) {
    try {
      const pods = await (lists[search.seek] ??= facts.nodePods.find(search, policies, facts.since));
      yield guarded(search, () => decideOnNode(search, pods, facts)).flatMap(addressed);
    } catch (error) {
      yield [{ action: "fail", policy: search.policy, source, error }];
    }
  }
}

function addressed(result: Notice | Skip): (Notice | Skip)[] {
  return result.action === "deliver" ? withOwner(result) : [result];
}

/** A bug that one policy runs into must not cost the others their turn. */
function guarded<T>(origin: Origin, work: () => T[]): (T | Skip)[] {
  try {
    return work();
  } catch (error) {
    return [skip(origin, { outcome: "Rejected", why: `event-mirror has a bug: ${String(error)}` })];
  }
}
