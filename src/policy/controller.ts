/** The controller that keeps each policy's status up to date. Its work queue is keyed by policy name. */
import { isDeepStrictEqual } from "node:util";
import { READY_REASONS, type Readiness } from "../api/conditions.ts";
import { SECRET, spell } from "../api/kinds.ts";
import type { OnUnreadable } from "../api/owner.ts";
import type { Policy } from "../api/policy.ts";
import type { Reporter } from "../api/reporter.ts";
import { formatTime, wholeSeconds } from "../api/source.ts";
import type { Sender } from "../kube/client.ts";
import type { Discovery } from "../kube/discovery.ts";
import type { Permissions } from "../kube/permissions.ts";
import { repeat, sleep, type Clock } from "../runtime/clock.ts";
import { ControllerLoop, type Result } from "../runtime/controller-loop.ts";
import { runAll, type Runnable } from "../runtime/runnable.ts";
import { spellingsIn, targetSpellingsIn } from "./compile.ts";
import { invalid, notSynced, outdated, readinessOf, withUnreadableOwners, type DeniedRead } from "./readiness.ts";
import { announce, readyCondition, withReadiness, writeStatus } from "./status.ts";
import type { PolicyEntry, PolicyStore } from "./store.ts";

export interface PolicyControllerParts {
  policies: PolicyStore;
  client: Sender;
  discovery: Discovery;
  permissions: Permissions;
  /** The resources that the hold controller's informers have not synced yet. */
  unsynced: () => string[];
  clock: Clock;
  reporter: Reporter;
  resyncIntervalMs: number;
}

/** The latest state of a policy, which may not have been written to its status yet. */
interface Observed {
  uid: string;
  readiness?: Readiness;
  lastMirrorMs?: number;
  /** The monotonic time at which `lastMirrorTime` may next be written. */
  timeDueAt: number;
  /** The latest read that we were refused for each kind of owner. */
  denied: Map<string, DeniedRead>;
}

/** The interval between writes of `lastMirrorTime`, and between rechecks of a missing kind, permission or field. */
const INTERVAL_MS = 10_000;
const POLL_MS = 1000;

export class PolicyController implements Runnable {
  readonly #parts: PolicyControllerParts;
  readonly #loop: ControllerLoop;
  readonly #observed = new Map<string, Observed>();
  #checkedAt: number;
  #unsynced = "";

  constructor(parts: PolicyControllerParts) {
    this.#parts = parts;
    this.#checkedAt = parts.clock.now();
    this.#loop = new ControllerLoop({
      clock: parts.clock,
      workers: 4,
      reconcile: ({ key }, signal): Promise<Result | undefined> =>
        this.#reconcile(key, signal).catch((error: unknown) => {
          parts.reporter.error("policy status", error);
          throw error;
        }),
    });
    parts.policies.on("change", (name) => {
      const uid = parts.policies.get(name)?.stored.metadata.uid;
      if (uid === undefined) this.#observed.delete(name);
      else if (uid !== this.#observed.get(name)?.uid)
        this.#observed.set(name, { uid, timeDueAt: 0, denied: new Map() });
      this.#enqueue(name);
    });
  }

  run(signal: AbortSignal): Promise<void> {
    const { clock } = this.#parts;
    return runAll(
      signal,
      this.#loop,
      (group) => repeat(clock, POLL_MS, group, () => this.#recheckIfDue(group)),
      (group) => repeat(clock, POLL_MS, group, this.#pollHolds),
    );
  }

  noteWrite({ name }: Policy): void {
    const observed = this.#observed.get(name);
    const now = wholeSeconds(this.#parts.clock.wallTime());
    if (!observed || observed.lastMirrorMs === now) return;
    observed.lastMirrorMs = now;
    this.#enqueue(name);
  }

  readonly noteUnreadable: OnUnreadable = ({ name }, resource, namespace) => {
    const denied = this.#observed.get(name)?.denied;
    // We never read a Secret, so no rule is missing.
    if (!denied || resource === SECRET) return;
    if (!denied.has(spell(resource))) this.#enqueue(name);
    denied.set(spell(resource), { resource, namespace });
  };

  /** For the metrics. */
  summary(): { name: string; reason?: string; ready: boolean }[] {
    return Array.from(this.#observed, ([name, { readiness }]) => ({
      name,
      reason: readiness?.reason,
      ready: readiness !== undefined && READY_REASONS[readiness.reason] === "True",
    }));
  }

  #enqueue(name: string): void {
    this.#loop.queue.add({ key: name, flow: name });
  }

  readonly #pollHolds = (): void => {
    const { unsynced, policies } = this.#parts;
    const before = this.#unsynced;
    this.#unsynced = unsynced().join(", ");
    if (this.#unsynced !== before)
      for (const { name, type } of policies.active) if (type === "hold") this.#enqueue(name);
  };

  /**
   * Reconciles every policy again if our RBAC permissions or the cluster's kinds may have changed. No watch reports
   * that, so this is triggered by a denied request and by the resync interval.
   */
  async #recheckIfDue(signal: AbortSignal): Promise<void> {
    const { policies, discovery, permissions, clock, reporter, resyncIntervalMs } = this.#parts;
    if (clock.now() - this.#checkedAt >= resyncIntervalMs) discovery.invalidate();
    else if (!discovery.isStale && !permissions.isStale) return;
    this.#checkedAt = clock.now();
    permissions.invalidate();
    await discovery.learn([]).catch((error: unknown) => {
      reporter.error("discovery", error);
    });
    for (const name of policies.names()) this.#enqueue(name);
    await sleep(clock, INTERVAL_MS, signal);
  }

  async #reconcile(name: string, signal: AbortSignal): Promise<Result | undefined> {
    const { policies, client, clock, reporter } = this.#parts;
    if (policies.get(name)?.lost.length) await policies.reread(name, signal);
    const [entry, observed] = [policies.get(name), this.#observed.get(name)];
    if (!entry || !observed) return undefined;
    const readiness = await this.#assess(entry, observed);
    // The policy was edited during the assessment, so it is already queued again.
    if (policies.get(name) !== entry) return undefined;
    observed.readiness = readiness;

    const { metadata } = entry.stored;
    const before = entry.stored.status ?? {};
    const status = withReadiness(before, metadata.generation, readiness, clock.wallTime());
    const lastMirrorTime = observed.lastMirrorMs ? formatTime(observed.lastMirrorMs) : before.lastMirrorTime;
    const timeWaitMs = lastMirrorTime === before.lastMirrorTime ? undefined : observed.timeDueAt - clock.now();
    const isTimeDue = timeWaitMs !== undefined && timeWaitMs <= 0;
    if (isTimeDue) status.lastMirrorTime = lastMirrorTime;

    if (!isDeepStrictEqual(status, before)) {
      // On a conflict our cached policy is stale. The informer will queue it again when the new version arrives.
      if (!(await writeStatus(client, metadata, status))) return undefined;
      if (isTimeDue) observed.timeDueAt = clock.now() + INTERVAL_MS;
      if (readyCondition(before)?.reason !== readiness.reason) {
        const level = READY_REASONS[readiness.reason] === "True" ? "info" : "warn";
        reporter.log(level, { policy: name, reason: readiness.reason }, readiness.message);
        await announce(client, metadata, readiness, clock.wallTime(), signal);
      }
    }

    if (timeWaitMs !== undefined && !isTimeDue) return { requeueAfterMs: timeWaitMs };
    return ["UnknownKind", "Forbidden", "OutdatedCRD"].includes(readiness.reason) || observed.denied.size > 0
      ? { requeueAfterMs: INTERVAL_MS }
      : undefined;
  }

  async #assess(entry: PolicyEntry, { denied }: Observed): Promise<Readiness> {
    if (entry.lost.length > 0) return outdated(entry.lost);
    const { policies, discovery, permissions } = this.#parts;
    try {
      if (entry.spec.ok) await discovery.learn(spellingsIn(entry.spec.value), targetSpellingsIn(entry.spec.value));
    } catch (error) {
      // Compile anyway, so that the built-in kinds keep working while discovery is down.
      policies.compile(entry);
      throw error;
    }
    const compiled = policies.compile(entry);
    if (!compiled.ok) return invalid(compiled.problems);
    const readiness = await readinessOf(compiled.value, discovery, permissions);
    const isWorking = readiness.reason === "Active" || readiness.reason === "DryRun";
    if (!isWorking) return readiness;
    if (compiled.value.type === "hold" && this.#unsynced) return notSynced(this.#unsynced);
    for (const [kind, { resource, namespace }] of denied) {
      if (await permissions.allows("get", resource, namespace || undefined)) denied.delete(kind);
    }
    return withUnreadableOwners(readiness, [...denied.values()]);
  }
}
