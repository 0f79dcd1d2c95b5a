/** Nodes, and the status that a kubelet and the disruption controller would give, for a control plane that has neither. */
import type { Api, KubeEvent, KubeObject, ObjectMeta } from "./api.ts";
import { aPdb, secondsFromNow } from "./objects.ts";

export const DO_NOT_DISRUPT = { annotations: { "karpenter.sh/do-not-disrupt": "true" } };

export function aNode(name: string, spec: object = {}, metadata: Partial<ObjectMeta> = {}): KubeObject {
  return { apiVersion: "v1", kind: "Node", metadata: { name, ...metadata }, spec };
}

/** A Node's spec, as `kubectl cordon` and then the node lifecycle controller leave it. */
export function cordoned(secondsAgo = 0): object {
  const taint = {
    key: "node.kubernetes.io/unschedulable",
    effect: "NoSchedule",
    timeAdded: secondsFromNow(-secondsAgo),
  };
  return { unschedulable: true, taints: [taint] };
}

/** `nodes` is how many of its nodes may be disrupted at once. */
export function aNodePool(name: string, nodes = "10%"): KubeObject {
  const spec = { disruption: { budgets: [{ nodes }] } };
  return { apiVersion: "karpenter.sh/v1", kind: "NodePool", metadata: { name }, spec };
}

/** A NodeClaim for the node of the same name, whose image is out of date. */
export function aDriftedClaim(nodeName: string, secondsAgo = 0): KubeObject {
  return aClaimThatIs("Drifted", nodeName, secondsAgo);
}

/** A NodeClaim for the node of the same name, on which no pod has come or gone for the pool's `consolidateAfter`. */
export function aConsolidatableClaim(nodeName: string): KubeObject {
  return aClaimThatIs("Consolidatable", nodeName, 0);
}

function aClaimThatIs(type: string, nodeName: string, secondsAgo: number): KubeObject {
  const conditions = [{ type, status: "True", lastTransitionTime: secondsFromNow(-secondsAgo) }];
  return {
    apiVersion: "karpenter.sh/v1",
    kind: "NodeClaim",
    metadata: { name: nodeName },
    status: { nodeName, conditions },
  };
}

export function running(secondsAgo = 0, ready = "True"): { status: object } {
  return {
    status: {
      phase: "Running",
      startTime: secondsFromNow(-secondsAgo),
      conditions: [{ type: "Ready", status: ready }],
    },
  };
}

/** The API server taints every new Node as not ready, and there is no node lifecycle controller to remove that. */
export async function createReadyNode(api: Api, node: KubeObject): Promise<KubeObject> {
  return api.patch(await api.create(node), { spec: { taints: null } });
}

export async function runPod(api: Api, pod: KubeObject, secondsAgo = 0): Promise<KubeObject> {
  return api.patch(await api.create(pod), running(secondsAgo), "status");
}

export interface BudgetState {
  pods?: number;
  desired?: number;
  healthy?: number;
  secondsAgo?: number;
}

/** By default, that of a budget that needs all of its pods. */
export function budgetStatus({ pods = 1, desired = pods, healthy = pods, secondsAgo = 0 }: BudgetState = {}): {
  status: object;
} {
  const allowed = Math.max(0, healthy - desired);
  const condition = {
    type: "DisruptionAllowed",
    status: allowed > 0 ? "True" : "False",
    reason: allowed > 0 ? "SufficientPods" : "InsufficientPods",
    message: "",
    lastTransitionTime: secondsFromNow(-secondsAgo),
  };
  const counts = { expectedPods: pods, desiredHealthy: desired, currentHealthy: healthy, disruptionsAllowed: allowed };
  return { status: { ...counts, observedGeneration: 1, conditions: [condition] } };
}

/** A budget for the pods labelled `app: NAME`. */
export async function judgedBudget(
  api: Api,
  namespace: string,
  name: string,
  state?: BudgetState,
): Promise<KubeObject> {
  return api.patch(await api.create(aPdb(namespace, name)), budgetStatus(state), "status");
}

/** In one namespace, or in all. */
export function holdEvents(api: Api, namespace?: string): Promise<KubeEvent[]> {
  return api.list<KubeEvent>(
    `/api/v1${namespace ? `/namespaces/${namespace}` : ""}/events?fieldSelector=source=event-mirror,involvedObject.kind!=EventMirrorPolicy`,
  );
}
