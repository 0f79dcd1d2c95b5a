/** The output of `-o json` and `-o yaml`. Users' scripts depend on these fields. */
import { PDB, POD } from "../../api/kinds.ts";
import { formatTime } from "../../api/source.ts";
import { cautionMessage } from "../../hold/advice/cautions.ts";
import { fixFor, managerOf, ownerOf, unreadyOf } from "../../hold/advice/fields.ts";
import { holdingMessage } from "../../hold/advice/message.ts";
import { describeEvidence, waitMessage } from "../../hold/advice/waits.ts";
import { causeOf, deadlineOf, holdsIn, sinceOf, type Block } from "../../hold/assess/block.ts";
import { keepsIdle } from "../../hold/assess/consolidation/underuse.ts";
import type { Answer } from "./answer.ts";
import { namespaceLabelsOf } from "./labels.ts";

export function holdItems(answer: Answer, blocks: readonly Block[] = answer.blocks): object[] {
  return holdsIn(blocks).map((hold) => {
    const [{ due, holder }] = hold;
    const { kind, namespace, name, uid } = holder;
    return {
      node: due.node.name,
      state: due.state,
      holder: { apiVersion: (kind === "Pod" ? POD : PDB).apiVersion, kind, namespace, name, uid },
      cause: causeOf(hold),
      pods: hold.map(({ pod }) => pod.name).sort(),
      since: timeOf(sinceOf(hold)),
      deadline: timeOf(deadlineOf(hold)),
      message: holdingMessage(hold).text,
      owner: ownerOf(hold[0]),
      delays: due.delayed?.length,
      idle: hold.some(keepsIdle) ? due.underuse?.idle : undefined,
      namespaceLabels: namespaceLabelsOf(answer, namespace),
      managedBy: managerOf(hold[0]),
      unready: unreadyOf(hold[0]),
      fix: fixFor(hold),
    };
  });
}

export function nodeItems(answer: Answer): object[] {
  return answer.nodes.map(({ node, pool, first, waits, blocks, evidence, cautions, use }) => ({
    node: node.name,
    pool,
    state: first.state,
    since: timeOf(first.sinceMs),
    requested: use?.requested,
    idle: use?.idle,
    waitingFor: waits.map((wait) => ({ reason: wait.reason, message: waitMessage(wait) })),
    holds: holdItems(answer, blocks),
    evidence: evidence.map((it) => ({ ...describeEvidence(it), at: timeOf(it.atMs) })),
    cautions: cautions.map((caution) => {
      const { reason, object } = caution;
      const reference = object && { kind: object.kind, namespace: object.namespace, name: object.name };
      return { reason, message: cautionMessage(caution), object: reference };
    }),
  }));
}

function timeOf(ms: number | undefined): string | undefined {
  return ms === undefined ? undefined : formatTime(ms);
}
