/**
 * Builds and connects the components that run while this replica is the leader. Data flows one way:
 *
 *     SourceWatches    -> MirrorController -> MirrorQueue -+-> EventWriter
 *     ClusterInformers -> HoldController ------------------+
 *
 * When the Lease is lost, the clients stop and all queued work is dropped. The next leader lists the sources again,
 * which is harmless because merging a source into its mirror is idempotent.
 */
import { isHoldPolicy, isMirrorPolicy } from "../api/policy.ts";
import type { Reporter } from "../api/reporter.ts";
import { EventWriter } from "../events/writer.ts";
import { HoldController } from "../hold/notify/controller.ts";
import type { Reflector } from "../kube/reflector.ts";
import { MirrorController } from "../mirror/controller.ts";
import { NodePods } from "../mirror/node-pods.ts";
import type { WaitingLimits } from "../mirror/pending.ts";
import { MirrorQueue } from "../mirror/queue.ts";
import { SourceWatches } from "../mirror/source-watches.ts";
import { Subjects } from "../mirror/subjects.ts";
import { PolicyController } from "../policy/controller.ts";
import { PolicyStore } from "../policy/store.ts";
import { systemClock as clock } from "../runtime/clock.ts";
import type { ControllerLoop } from "../runtime/controller-loop.ts";
import { runAll, type Runnable } from "../runtime/runnable.ts";
import { ObjectCache } from "../targets/cache.ts";
import { ObjectReader } from "../targets/reader.ts";
import { activityOf } from "../telemetry/activity.ts";
import type { Snapshot } from "../telemetry/metrics.ts";
import type { Clients } from "./clients.ts";

export interface OperatorOptions {
  /** In milliseconds. */
  resyncInterval: number;
  namespaceLabels?: readonly string[];
  /** Lets tests lower the caps on waiting mirrors. */
  limits?: WaitingLimits;
}

/** The running operator, and the state that the probes and metrics read. */
export interface Operator extends Runnable {
  /**
   * The watches that the `watch_up` metric reports. Those for holds do not affect readiness, since mirroring works
   * without them.
   */
  watches: () => { reflector: Reflector; healthy: boolean; skipsReadiness?: boolean }[];
  loops: ControllerLoop[];
  snapshot: () => Snapshot;
}

export function newOperator(clients: Clients, reporter: Reporter, options: OperatorOptions): Operator {
  const { mirrors, watches, discovery, permissions, rateLimiter } = clients;
  const { resyncInterval: resyncIntervalMs, namespaceLabels, limits } = options;
  const unsynced = (): string[] => holds.unsynced();
  const relist = (): void => {
    sources.requestLists();
  };

  const policies = new PolicyStore({ client: watches, discovery, clock, reporter });
  const status = new PolicyController({
    client: clients.status,
    policies,
    discovery,
    permissions,
    unsynced,
    clock,
    reporter,
    resyncIntervalMs,
  });
  const unreadable = status.noteUnreadable;
  const reader = new ObjectReader(mirrors, clock);
  const objects = new ObjectCache({ client: watches, reader, namespaceLabels, clock, reporter });
  const events = new EventWriter({ client: mirrors, lister: watches, resyncIntervalMs, clock, reporter });
  const queue = new MirrorQueue({
    policies,
    status,
    unreadable,
    objects,
    discovery,
    events,
    rateLimiter,
    relist,
    limits,
    clock,
    reporter,
  });
  const nodePods = new NodePods(mirrors, discovery);
  const subjects = new Subjects(mirrors, discovery, unreadable);
  const controller = new MirrorController({ policies, objects, nodePods, subjects, queue, relist, clock, reporter });
  const sources = new SourceWatches({ client: watches, controller, objects, events, clock, reporter });
  const holds: HoldController = new HoldController({
    ...{ clock, reporter, discovery, objects, status, unreadable, events, watches, reader: mirrors },
    policyExists: (name) => !policies.informer.hasSynced || policies.get(name) !== undefined,
  });
  policies.on("active", (active) => {
    objects.follow(active);
    sources.follow(active.filter(isMirrorPolicy));
    holds.follow(active.filter(isHoldPolicy));
  });

  const mirrorLoops = [...controller.loops, queue.loop];
  const loops = [...mirrorLoops, ...holds.loops];
  const allWatches: Operator["watches"] = () => [
    { reflector: policies.informer.reflector, healthy: policies.informer.reflector.healthy },
    ...sources.values(),
    ...holds.reflectors.map((reflector) => ({ reflector, healthy: reflector.healthy, skipsReadiness: true })),
  ];
  return {
    run: (signal) => runAll(signal, policies.informer, objects, sources, status, controller, holds, queue),
    watches: allWatches,
    loops,
    snapshot: () => ({
      queue: {
        ready: keysIn(loops, ({ depth }) => depth.ready),
        running: keysIn(loops, ({ depth }) => depth.processing),
        // Hold keys are routinely delayed until a reminder or a node's expiry, so only those that are backing off count.
        parked: keysIn(mirrorLoops, ({ depth }) => depth.delayed) + keysIn(holds.loops, ({ backingOff }) => backingOff),
      },
      watches: allWatches().map(({ reflector: { collection }, healthy }) => ({
        resource: collection.resource.plural,
        namespace: collection.namespace ?? "",
        healthy,
      })),
      policies: status.summary(),
      activity: activityOf(events.mirrors.values(), clock.wallTime()),
      holds: holds.gauges(),
    }),
  };
}

function keysIn(loops: readonly ControllerLoop[], count: (queue: ControllerLoop["queue"]) => number): number {
  return loops.reduce((sum, { queue }) => sum + count(queue), 0);
}
