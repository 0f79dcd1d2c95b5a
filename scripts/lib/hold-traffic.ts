/** Holds that keep beginning and ending while something goes wrong, and the check that each was told and ended once. */
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { POLICY_LABEL } from "../../src/api/names.ts";
import { collectionPath, type Api, type KubeEvent, type KubeObject } from "./api.ts";
import { eventually, insist } from "./eventually.ts";
import { aDriftedClaim, aNode, budgetStatus, cordoned, holdEvents, running } from "./nodes.ts";
import { aCustomKind, aNamespace, aPdb, aPod, aPolicy, unique } from "./objects.ts";

export const EAGER_HOLDS = { holds: { after: "0s" }, mirror: { minInterval: "0s" } };

const STEP_MS = 1000;
const PATIENCE_MS = 180_000;
const SHOP = { apiVersion: "chaos.example.com/v1", kind: "Shop" };
const FORGED = "forged-";

/** A budget over one pod on a node that is due. They and the pod's owners all have this name. */
interface Hold {
  name: string;
  /** The kinds that must hear of it. An owner on the way up is also told, while we can see no higher. */
  audience: string[];
  isEnded: boolean;
}

interface Variety {
  /** The node is Karpenter's, and drifted. */
  drifted?: boolean;
  /** The pod is a ReplicaSet's, under a Deployment, under a custom resource. */
  owned?: boolean;
  /** The tenant has put a copy of a HoldEnded on the budget, dated in the year 9999. */
  forged?: boolean;
}

export class HoldTraffic {
  readonly #api: Api;
  readonly #namespace = unique("holds");
  readonly #holds = new Map<string, Hold>();
  #running?: Promise<void>;
  #stopped = false;

  constructor(api: Api) {
    this.#api = api;
  }

  /** Defines the kinds that these holds need, and lets the operator read them. */
  static async prepare(api: Api): Promise<void> {
    const [rbac, metadata] = ["rbac.authorization.k8s.io", { name: "chaos" }];
    const rules = [{ apiGroups: ["chaos.example.com"], resources: ["shops"], verbs: ["get", "list", "watch"] }];
    const subjects = [{ kind: "ServiceAccount", namespace: "event-mirror", name: "event-mirror" }];
    const roleRef = { apiGroup: rbac, kind: "ClusterRole", ...metadata };
    await api.create({ apiVersion: `${rbac}/v1`, kind: "ClusterRole", metadata, rules });
    await api.create({ apiVersion: `${rbac}/v1`, kind: "ClusterRoleBinding", metadata, subjects, roleRef });
    const claim = aDriftedClaim("");
    await api.create(aCustomKind(claim.apiVersion, claim.kind, "Cluster"));
    await api.create(aCustomKind(SHOP.apiVersion, SHOP.kind, "Namespaced"));
    for (const kind of [claim, { ...SHOP, metadata }]) await eventually(() => api.list(collectionPath(kind)));
  }

  get size(): number {
    return this.#holds.size;
  }

  /** One hold on a Karpenter node and one with owners stand throughout, and plain ones come and go. */
  async start(): Promise<void> {
    await this.#create(aNamespace(this.#namespace));
    for (const variety of [{ drifted: true }, { owned: true }]) await this.#heard(await this.#begin(variety));
    await this.comeAndGo();
    this.#running = this.#run();
    // `stop` reports it.
    this.#running.catch(() => undefined);
  }

  /** Resolves when a hold that begins now has been told, has ended, and has heard of that. */
  async comeAndGo(variety?: Variety): Promise<void> {
    const hold = await this.#begin(variety);
    await this.#heard(hold);
    await this.#end(hold);
    await this.#heard(hold);
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    await this.#running;
  }

  /** Stops, and checks what everyone has heard. Then it ends the holds that still stand, and checks again. */
  async verify(): Promise<void> {
    await this.stop();
    for (const hold of this.#holds.values()) await this.#heard(hold);
    for (const hold of this.#holds.values()) if (!hold.isEnded) await this.#end(hold);
    await this.#heard(...this.#holds.values());
  }

  /** Each ends some steps after it was told, so under another fault than the one that it was told under. */
  async #run(): Promise<void> {
    const standing: Hold[] = [];
    while (!this.#stopped) {
      standing.push(await this.#begin());
      const [oldest] = standing;
      if (oldest && standing.length > 3 && this.#hasHeard(oldest, await this.#events(), [])) {
        await this.#end(oldest);
        standing.shift();
      }
      await sleep(STEP_MS * Math.max(1, standing.length - 3));
    }
  }

  async #begin({ drifted, owned, forged }: Variety = {}): Promise<Hold> {
    const [namespace, name] = [this.#namespace, `${this.#namespace}-${this.size}`];
    const hold = { name, audience: ["PodDisruptionBudget", ...(owned ? [SHOP.kind] : [])], isEnded: false };
    this.#holds.set(name, hold);

    const labels = { app: name };
    const pod = aPod(namespace, name, { node: name, labels });
    if (owned) {
      const spec = { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: aPod("", "").spec } };
      const apps = ["Deployment", "ReplicaSet"].map((kind) => ({ apiVersion: "apps/v1", kind, spec }));
      for (const owner of [SHOP, ...apps]) {
        const { ownerReferences } = pod.metadata;
        const { uid } = await this.#createAndRead({ ...owner, metadata: { namespace, name, ownerReferences } });
        pod.metadata.ownerReferences = [
          { apiVersion: owner.apiVersion, kind: owner.kind, name, uid, controller: true },
        ];
      }
    }
    const budget = aPdb(namespace, name);
    for (const object of [pod, budget]) await this.#create(object);
    await insist(() => this.#api.patch(pod, running(), "status"));
    await insist(() => this.#api.patch(budget, budgetStatus(), "status"));
    if (forged) await this.#forgeEnd(budget);
    if (drifted) await this.#create(aDriftedClaim(name));
    await this.#create(
      drifted ? aNode(name, {}, { labels: { "karpenter.sh/nodepool": "a" } }) : aNode(name, cordoned()),
    );
    return hold;
  }

  async #forgeEnd(budget: KubeObject): Promise<void> {
    const { namespace, name, uid } = await this.#createAndRead(budget);
    const end =
      (await this.#events()).findLast(({ reason }) => reason === "HoldEnded") ?? assert.fail("no end to copy");
    await this.#create({
      ...end,
      apiVersion: "v1",
      kind: "Event",
      metadata: { namespace, name: FORGED + name, labels: end.metadata.labels },
      involvedObject: { apiVersion: budget.apiVersion, kind: budget.kind, namespace, name, uid },
      lastTimestamp: "9999-12-31T23:59:59Z",
    });
  }

  async #end(hold: Hold): Promise<void> {
    const { name } = hold;
    hold.isEnded = true;
    const ways = [aPod(this.#namespace, name), aPdb(this.#namespace, name), aNode(name)];
    await insist(() => this.#api.delete(ways[[...this.#holds.keys()].indexOf(name) % ways.length] ?? aNode(name)));
  }

  /** Waits until the audience of each hold has been told, and all who were told know whether it has ended. */
  async #heard(...holds: Hold[]): Promise<void> {
    for (const deadline = performance.now() + PATIENCE_MS; ;) {
      const events = await this.#events();
      const policies = await this.#policies();
      const waiting = holds.find((hold) => !this.#hasHeard(hold, events, policies));
      if (!waiting) return;
      assert.ok(performance.now() < deadline, `Not heard: ${describe(waiting, events)}`);
      await sleep(250);
    }
  }

  /** Only the `policies` that exist owe an end. The Events of one that was deleted or renamed are left to expire. */
  #hasHeard({ name, audience, isEnded }: Hold, events: readonly KubeEvent[], policies: readonly string[]): boolean {
    const withReason = (reason: string): { kind?: string; policy: string }[] =>
      events
        .filter((it) => it.involvedObject.name === name && it.reason === reason)
        .map((it) => ({ kind: it.involvedObject.kind, policy: it.metadata.labels?.[POLICY_LABEL] ?? "" }));
    const [told, ended] = [withReason("HoldingNode"), withReason("HoldEnded")];
    const owed = isEnded ? told.filter(({ policy }) => policies.includes(policy)) : [];
    return (
      audience.every((kind) => told.some((it) => it.kind === kind)) &&
      owed.every(({ kind, policy }) => ended.some((it) => it.kind === kind && it.policy === policy))
    );
  }

  async #policies(): Promise<string[]> {
    const policies = await eventually(() => this.#api.list(collectionPath(aPolicy(""))), PATIENCE_MS, 250);
    return policies.map(({ metadata }) => metadata.name);
  }

  /** The operator's Events. It throws at once for what no wait would mend: an early end, or anything told twice. */
  async #events(): Promise<KubeEvent[]> {
    const all = await eventually(() => holdEvents(this.#api, this.#namespace), PATIENCE_MS, 250);
    const events = all.filter(({ metadata }) => !metadata.name.startsWith(FORGED));
    const seen = new Set<string>();
    for (const { reason, involvedObject, metadata, count } of events) {
      const hold = this.#holds.get(involvedObject.name ?? "") ?? assert.fail(`${metadata.name} is about no hold`);
      const isEnd = reason === "HoldEnded";
      // A renamed policy tells a standing hold again under its new name.
      const key = [reason, involvedObject.uid, metadata.labels?.[POLICY_LABEL]].join(" ");
      if (isEnd && !hold.isEnded) assert.fail(`Falsely ended: ${describe(hold, events)}`);
      if (seen.has(key) || (isEnd && count !== 1)) assert.fail(`Doubled: ${describe(hold, events)}`);
      seen.add(key);
    }
    return events;
  }

  #create(object: KubeObject): Promise<void> {
    return insist(() => this.#api.create(object));
  }

  async #createAndRead(object: KubeObject): Promise<KubeObject["metadata"]> {
    await this.#create(object);
    return (await eventually(() => this.#api.get(object), PATIENCE_MS)).metadata;
  }
}

function describe(hold: Hold, events: readonly KubeEvent[]): string {
  const lines = events
    .filter(({ involvedObject }) => involvedObject.name === hold.name)
    .map(({ involvedObject: { kind }, reason, count, lastTimestamp, metadata: { labels, resourceVersion } }) =>
      JSON.stringify({
        kind,
        reason,
        count,
        lastTimestamp,
        policy: labels?.[POLICY_LABEL],
        resourceVersion,
      }),
    );
  return [JSON.stringify(hold), ...lines].join("\n");
}
