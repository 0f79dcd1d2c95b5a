/** Karpenter's nodes and pools, for the tests of what a node waits for. */
import { aNode } from "../../../scripts/lib/nodes.ts";
import { secondsFromNow } from "../../../scripts/lib/objects.ts";
import { claim, DRIFTED, itemsOf, pod, type NodeItem } from "./support.ts";

export interface NodeWithEvidence extends NodeItem {
  since?: string;
  evidence: { source: string; message: string; at?: string }[];
}

export const LABELS = { "karpenter.sh/nodepool": "general", "karpenter.sh/initialized": "true" };
export const ELSEWHERE = pod({ node: "none" });

export const condition = (type: string, secondsAgo: number, more = {}) => ({
  type,
  status: "True",
  lastTransitionTime: secondsFromNow(-secondsAgo),
  ...more,
});
export const LONG_DRIFTED = [condition("Drifted", 7200)];

export const inPool = (name: string, conditions: object[] = DRIFTED, ready = "True") =>
  [
    { ...aNode(name, {}, { labels: LABELS }), status: { conditions: [{ type: "Ready", status: ready }] } },
    claim({}, conditions, name),
  ] as const;

export const pool = (budgets?: object[], spec = {}, status = {}, name = "general") => ({
  apiVersion: "karpenter.sh/v1",
  kind: "NodePool",
  metadata: { name },
  spec: { disruption: { budgets }, ...spec },
  status,
});

export async function nodeN(flags: string, ...items: object[]) {
  const [node] = await itemsOf<NodeWithEvidence>(`--by node --node n ${flags}`, ELSEWHERE, ...items);
  return node;
}

export async function waitsOfN(flags: string, ...items: object[]) {
  const node = await nodeN(flags, ...items);
  return node?.waitingFor.map(({ reason, message }) => `${reason}: ${message}`).join("\n") ?? "";
}
