/** The operator's pure code over simulated hours: a model that the test edits, and the Events that get written. */
import assert from "node:assert/strict";
import { fromEvent, toEvent, type Mirror } from "../../../src/api/mirror.ts";
import { isHoldPolicy } from "../../../src/api/policy.ts";
import { eventSchema } from "../../../src/api/source.ts";
import { SavedObjects } from "../../../src/cli/holds/saved-objects.ts";
import { historiesIn } from "../../../src/events/hold-events.ts";
import type { Underuse } from "../../../src/hold/assess/consolidation/underuse.ts";
import { duesOf } from "../../../src/hold/assess/due.ts";
import { blocksIn } from "../../../src/hold/assess/holders.ts";
import { Tenant } from "../../../src/hold/assess/tenant.ts";
import { seriesOf } from "../../../src/hold/notify/gauges.ts";
import { NO_MEMORY, plan } from "../../../src/hold/notify/plan.ts";
import { OwnerReader } from "../../../src/hold/owner-reader.ts";
import { FakeClock } from "../../support/clock.ts";
import { NOW, policyOf } from "../../support/decide.ts";

interface Manifest {
  kind: string;
  metadata: { name: string; uid?: string };
}

export class Timeline {
  /** Every write, with its time in seconds. */
  readonly writes: { at: number; event: Mirror }[] = [];
  series = seriesOf("", "", []);
  seconds = 0;
  /** The idle cores, out of 8, of each node that packing has found to be Underutilized since the start. */
  readonly underused = new Map<string, number>();
  readonly #policy;
  readonly #objects = new Map<string, Manifest>();
  readonly #stored = new Map<string, Mirror>();
  #memory = NO_MEMORY;

  constructor(spec: object, ...objects: Manifest[]) {
    const policy = policyOf(spec);
    assert.ok(isHoldPolicy(policy));
    this.#policy = policy;
    this.put(...objects);
  }

  /** Such as `300 HoldingNode PodDisruptionBudget`. */
  get log() {
    return this.writes.map(({ at, event }) => `${at} ${event.reason} ${event.target.kind}`);
  }

  put(...objects: Manifest[]) {
    for (const { kind, metadata, ...rest } of objects) {
      const key = `${kind}/${metadata.name}`;
      this.#objects.set(key, { ...rest, kind, metadata: { uid: key, ...metadata } });
    }
    return this;
  }

  remove(key: string) {
    assert.ok(this.#objects.delete(key));
    return this;
  }

  restart() {
    this.#memory = NO_MEMORY;
    return this;
  }

  /** Reconciles now, and again whenever the plan asks for it, as the controller would. */
  async pass(seconds: number) {
    const end = this.seconds + seconds;
    while (this.seconds < end) {
      const { writes, wakeAtMs = Infinity } = await this.#reconcile(NOW + this.seconds * 1000);
      for (const { event } of writes) {
        this.writes.push({ at: this.seconds, event });
        const stored = fromEvent(eventSchema.parse(JSON.parse(JSON.stringify(toEvent(event)))));
        this.#stored.set(event.name, stored ?? assert.fail());
      }
      assert.ok(this.writes.length < 1000, "it never comes to rest");
      if (writes.length === 0) this.seconds = Math.min(Math.ceil((wakeAtMs - NOW) / 1000), end);
    }
  }

  #underuseOf(node: string): Underuse | undefined {
    const cpu = this.underused.get(node);
    if (cpu === undefined) return undefined;
    const amounts = { idle: { cpu, memory: 0 }, allocatable: { cpu: 8, memory: 0 } };
    return { autoscaler: "karpenter", shownBy: "Packing", sinceMs: NOW, ...amounts };
  }

  async #reconcile(nowMs: number) {
    const policy = this.#policy;
    const saved = new SavedObjects(nowMs);
    for (const object of this.#objects.values()) saved.add(object);
    const { cluster, ownersIn } = saved.toSnapshot();
    const assess = () => {
      const tenant = new Tenant(cluster, "shop", nowMs);
      const blocks = blocksIn(tenant, (node) =>
        duesOf(node, cluster.claimOf(node), policy.holds, nowMs, { underuse: this.#underuseOf(node.name) }),
      );
      return { tenant, blocks };
    };
    const owners = new OwnerReader(cluster, { source: ownersIn([]), clock: new FakeClock(), onError: assert.ifError });
    await owners.read("shop", assess().blocks);

    const histories = historiesIn(this.#stored.values(), nowMs);
    const facts = { ...assess(), policy, histories, possibleBlocks: [], isAwaitingRead: () => false };
    const planned = plan(facts, this.#memory);
    this.#memory = planned.memory;
    this.series = seriesOf(policy.name, "shop", planned.blocks);
    return planned;
  }
}
