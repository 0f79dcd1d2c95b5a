/** Defines every Prometheus metric. The table in docs/reference.md is generated from these definitions. */
import { Counter, Gauge, Histogram, Registry } from "prom-client";
import { getOrCompute } from "../api/collections.ts";
import { labelNameOf } from "../api/names.ts";
import type { Outcome } from "../api/outcomes.ts";
import type { HoldGauges } from "../api/reporter.ts";
import { PROGRAM_VERSION } from "../api/version.ts";
import type { Activity } from "./activity.ts";

/** The leader's state at the time of a scrape. */
export interface Snapshot {
  queue: Record<string, number>;
  watches: { resource: string; namespace: string; healthy: boolean }[];
  /** Every policy that exists. `reason` is undefined until the policy has been reconciled. */
  policies: { name: string; reason?: string; ready: boolean }[];
  activity: Activity[];
  holds: HoldGauges;
}

const ACTIVITY_LABELS = ["namespace", "kind", "reason"] as const;
const TENANT_LABELS = ["policy", "namespace"] as const;
const HOLD_LABELS = [...TENANT_LABELS, "state"] as const;
const HOLDER_LABELS = [...HOLD_LABELS, "kind", "name", "cause"] as const;
const IDLE_LABELS = [...TENANT_LABELS, "resource"] as const;

export class Metrics {
  readonly registry = new Registry();
  readonly #gauges: Gauge[] = [];
  readonly #outcomes = this.#counter(
    "outcomes_total",
    "Results of processing a source Event, one for each target. An Event is counted again at each relist.",
    "policy",
    "outcome",
  );
  /** Outcomes are counted here and copied at each scrape, because prom-client hashes the labels on every increment. */
  readonly #outcomeCounts = new Map<string, Map<Outcome, number>>();
  readonly requests = this.#counter(
    "api_requests_total",
    "Requests to the API server. Code 0 means that there was no response.",
    "verb",
    "code",
  );
  readonly watchRestarts = this.#counter(
    "watch_restarts_total",
    "Watches that ended. The reasons timeout and expired are routine; error and reset are not.",
    "resource",
    "reason",
  );
  readonly lag = new Histogram({
    name: "event_mirror_lag_seconds",
    help: "Time from receiving an Event to writing its mirror, including any wait for minInterval.",
    buckets: [0.005, 0.025, 0.1, 0.25, 0.5, 1, 2, 5, 15, 60, 300],
    registers: [this.registry],
  });

  readonly #leader = this.#gauge("leader", "1 on the leader, 0 on a standby replica.");
  readonly #queue = this.#gauge(
    "queue_depth",
    "Items in the work queues that are ready, running, or parked (waiting for a retry, a timer or minInterval).",
    "state",
  );
  readonly #watches = this.#gauge(
    "watch_up",
    "1 while a required watch is healthy, 0 while it is down.",
    "resource",
    "source_namespace",
  );
  readonly #policies = this.#gauge("policy_ready", "1 while a policy's Ready condition is true.", "policy", "reason");
  readonly #targets = this.#gauge(
    "active_targets",
    "Targets with a mirror seen in the last 15 minutes plus its repeatEvery.",
    ...ACTIVITY_LABELS,
  );
  readonly #since = this.#gauge(
    "active_since_timestamp_seconds",
    "When the oldest mirror that active_targets counts was first seen.",
    ...ACTIVITY_LABELS,
  );
  readonly #due = this.#gauge(
    "due_nodes",
    "Nodes that are due for removal, such as cordoned or drifted ones. A node can be in several states. Underutilized nodes are not counted.",
    "policy",
    "state",
  );
  readonly #held = this.#gauge(
    "held_nodes",
    "Due nodes whose removal is blocked (held) by a pod or PDB in the namespace. Several namespaces can hold one node.",
    ...HOLD_LABELS,
  );
  readonly #heldSince = this.#gauge(
    "hold_since_timestamp_seconds",
    "When a namespace's oldest hold began. There is no series for the state Underutilized.",
    ...HOLD_LABELS,
  );
  readonly #deadline = this.#gauge(
    "hold_deadline_timestamp_seconds",
    "The earliest time at which a holding pod in the namespace will be deleted by force.",
    ...HOLD_LABELS,
  );
  readonly #holders = this.#gauge(
    "holder_nodes",
    "Nodes held by one holder, which is a PDB or the pods of one workload. At most 20 series for each policy and namespace.",
    ...HOLDER_LABELS,
  );
  readonly #holderSince = this.#gauge(
    "holder_since_timestamp_seconds",
    "When a holder's oldest hold began. There is no series for the states Underutilized and NotDue.",
    ...HOLDER_LABELS,
  );
  readonly #holderDeadline = this.#gauge(
    "holder_deadline_timestamp_seconds",
    "The earliest time at which a holder's pod will be deleted by force. For the cause BudgetUsedUp, it appears only once the hold has lasted five minutes or the deadline is within five minutes.",
    ...HOLDER_LABELS,
  );
  readonly #unheld = this.#gauge("unheld_nodes", "Due nodes that no pod or PDB holds or delays.", "policy", "state");
  readonly #unheldSince = this.#gauge(
    "unheld_since_timestamp_seconds",
    "Since when the longest-waiting due node has had no holder.",
    "policy",
    "state",
  );
  readonly #costs = this.#counter(
    "held_node_seconds_total",
    "Node-seconds for which a namespace has held nodes, not counting the states Expiring, Underutilized and NotDue. A new leader starts from 0.",
    ...TENANT_LABELS,
  );
  readonly #delayed = this.#gauge(
    "delayed_nodes",
    "Drifted nodes that wait because nodes held by the namespace use up their NodePool's budget. A node that several namespaces delay counts for each.",
    ...TENANT_LABELS,
  );
  readonly #delayCosts = this.#counter(
    "delayed_node_seconds_total",
    "Node-seconds for which a namespace has delayed nodes. A new leader starts from 0.",
    ...TENANT_LABELS,
  );
  readonly #idle = this.#gauge(
    "held_idle_resources",
    "Allocatable less requested on the Underutilized nodes that a namespace holds, in cores, bytes or GPUs. Namespaces that hold the same node share it equally.",
    ...IDLE_LABELS,
  );
  readonly #idleCosts = this.#counter(
    "held_idle_resource_seconds_total",
    "held_idle_resources added up over time, such as core-seconds for cpu. A new leader starts from 0.",
    ...IDLE_LABELS,
  );
  readonly #namespaceLabels: Gauge;
  /** Maps a Prometheus label name to the key in `--namespace-labels` that it stands for. */
  readonly #labelKeys: ReadonlyMap<string, string>;
  readonly #build = this.#gauge("build_info", "Always 1.", "version", "node_version");
  readonly #memory = this.#gauge("process_resident_memory_bytes", "Resident memory.");
  readonly #cpu = this.#counter("process_cpu_seconds_total", "CPU time, user and system.");

  constructor(namespaceLabels: readonly string[] = []) {
    this.#labelKeys = new Map(namespaceLabels.map((key) => [labelNameOf(key), key]));
    this.#namespaceLabels = this.#gauge(
      "namespace_labels",
      "1 for each namespace that has a series about holds, with a label such as label_team for each key in --namespace-labels.",
      "namespace",
      ...this.#labelKeys.keys(),
    );
  }

  get contentType(): string {
    return this.registry.contentType;
  }

  countOutcome(policy: string, outcome: Outcome): void {
    const counts = getOrCompute(this.#outcomeCounts, policy, () => new Map());
    counts.set(outcome, (counts.get(outcome) ?? 0) + 1);
  }

  /** Rebuilds the gauges from `snapshot`, so that no stale series remains. A standby replica has no snapshot. */
  render(snapshot: Snapshot | undefined, nowMs: number): Promise<string> {
    const counters = [this.#cpu, this.#outcomes, this.#costs, this.#delayCosts, this.#idleCosts];
    for (const metric of [...this.#gauges, ...counters]) metric.reset();
    this.#build.set({ version: PROGRAM_VERSION, node_version: process.versions.node }, 1);
    const { user, system } = process.cpuUsage();
    this.#cpu.inc((user + system) / 1e6);
    this.#memory.set(process.memoryUsage.rss());
    this.#leader.set(snapshot ? 1 : 0);

    for (const [state, depth] of Object.entries(snapshot?.queue ?? {})) this.#queue.set({ state }, depth);
    for (const { resource, namespace, healthy } of snapshot?.watches ?? []) {
      this.#watches.set({ resource, source_namespace: namespace }, Number(healthy));
    }
    for (const { name, reason, ready } of snapshot?.policies ?? []) {
      if (reason) this.#policies.set({ policy: name, reason }, Number(ready));
    }
    const existing = new Set(snapshot?.policies.map(({ name }) => name));
    for (const [policy, counts] of this.#outcomeCounts) {
      if (!existing.has(policy)) this.#outcomeCounts.delete(policy);
      else for (const [outcome, count] of counts) this.#outcomes.inc({ policy, outcome }, count);
    }
    for (const { labels, targets, sinceMs } of snapshot?.activity ?? []) {
      this.#targets.set(labels, targets);
      this.#since.set(labels, sinceMs / 1000);
    }
    if (snapshot) this.#setHolds(snapshot.holds, nowMs);
    return this.registry.metrics();
  }

  #setHolds(gauges: HoldGauges, nowMs: number): void {
    const { due, held, holders, unheld, delayed, idle, costs, idleCosts, namespaces } = gauges;
    for (const { labels, nodes } of due) this.#due.set(labels, nodes);
    for (const { labels, nodes, sinceMs, deadlineMs } of held) {
      this.#held.set(labels, nodes);
      if (sinceMs !== undefined) this.#heldSince.set(labels, Math.floor(sinceMs / 1000));
      if (deadlineMs !== undefined) this.#deadline.set(labels, Math.floor(deadlineMs / 1000));
    }
    for (const { labels, nodes, sinceMs, deadline } of holders) {
      this.#holders.set(labels, nodes);
      if (sinceMs !== undefined) this.#holderSince.set(labels, Math.floor(sinceMs / 1000));
      if (deadline && deadline.shownFromMs <= nowMs) this.#holderDeadline.set(labels, Math.floor(deadline.atMs / 1000));
    }
    for (const { labels, nodes, sinceMs } of unheld) {
      this.#unheld.set(labels, nodes);
      if (sinceMs !== undefined) this.#unheldSince.set(labels, Math.floor(sinceMs / 1000));
    }
    for (const { labels, nodes } of delayed) this.#delayed.set(labels, nodes);
    for (const { labels, amount } of idle) this.#idle.set(labels, amount);
    for (const { labels, heldSeconds, delayedSeconds } of costs) {
      this.#costs.inc(labels, heldSeconds);
      this.#delayCosts.inc(labels, delayedSeconds);
    }
    for (const { labels, seconds } of idleCosts) this.#idleCosts.inc(labels, seconds);
    for (const { namespace, labels } of namespaces) {
      const present = [...this.#labelKeys].filter(([, key]) => Object.hasOwn(labels, key));
      const named = Object.fromEntries(present.map(([name, key]) => [name, labels[key] ?? ""]));
      this.#namespaceLabels.set({ namespace, ...named }, 1);
    }
  }

  #counter<L extends string>(name: string, help: string, ...labelNames: L[]): Counter<L> {
    return new Counter({ name: `event_mirror_${name}`, help, labelNames, registers: [this.registry] });
  }

  #gauge<L extends string>(name: string, help: string, ...labelNames: L[]): Gauge<L> {
    const gauge = new Gauge({ name: `event_mirror_${name}`, help, labelNames, registers: [this.registry] });
    this.#gauges.push(gauge);
    return gauge;
  }
}
