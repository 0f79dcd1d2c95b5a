/** `holds -f`, on clusters that a test puts together. */
import { aNode, budgetStatus, cordoned, running, type BudgetState } from "../../../scripts/lib/nodes.ts";
import { aNodeClaim, aPdb, aPod, secondsFromNow } from "../../../scripts/lib/objects.ts";
import { inProcess } from "../../support/in-process.ts";

// The command runs in this process, so its time of day stands still too. An object is then as old as its test says,
// however long the tests before it took.
const STARTED_AT = Date.now();
Date.now = () => STARTED_AT;

export interface Hold {
  node: string;
  state: string;
  holder: { kind: string; namespace: string; name: string };
  cause: string;
  pods: string[];
  since?: string;
  deadline?: string;
  message: string;
  managedBy?: string;
  unready?: { name: string; reason: string }[];
  fix?: string;
}

export interface NodeItem {
  node: string;
  pool?: string;
  state: string;
  waitingFor: { reason: string; message: string }[];
  holds: Hold[];
  cautions: { reason: string; message: string; object?: { name: string } }[];
}

export const pod = (metadata = {}, status: object = running(600), spec = {}) => {
  const made = aPod("shop", "web", { node: "n", labels: { app: "web" }, ...metadata });
  return { ...made, ...status, spec: { ...(made.spec as object), ...spec } };
};

export const budget = (state: BudgetState = {}, spec = {}, metadata = {}) => ({
  ...aPdb("shop", "web"),
  metadata: { namespace: "shop", name: "web", ...metadata },
  spec: { selector: { matchLabels: { app: "web" } }, ...spec },
  ...budgetStatus(state),
});

export const claim = (spec = {}, conditions: object[] = [], nodeName = "n") => ({
  ...aNodeClaim("c"),
  metadata: { name: `claim-${nodeName}`, creationTimestamp: secondsFromNow(-3600) },
  spec,
  status: { nodeName, conditions },
});

export const DRIFTED = [{ type: "Drifted", status: "True", lastTransitionTime: secondsFromNow(-60) }];
export const CORDONED = aNode("n", cordoned(60));

export const owner = (kind: string, apiVersion = kind === "Job" ? "batch/v1" : "apps/v1") => ({
  ownerReferences: [{ apiVersion, kind, name: "o", uid: `uid-of-${kind}`, controller: true }],
});

export const run = (flags: string, ...items: object[]) =>
  inProcess(`holds -f - ${flags}`.trim(), JSON.stringify({ apiVersion: "v1", kind: "List", items }));

export async function itemsOf<T = Hold>(flags: string, ...items: object[]): Promise<T[]> {
  const { stdout, stderr } = await run(`-o json ${flags}`, ...items);
  if (!stdout) throw new Error(stderr);
  return JSON.parse(stdout) as T[];
}

export const holdsIn = (...items: object[]) => itemsOf("", ...items);
export const nodesIn = (flags: string, ...items: object[]) => itemsOf<NodeItem>(`--by node ${flags}`, ...items);
