/**
 * The wiring of one term as the leader. Everything flows one way:
 *
 *     SourceWatches    -> MirrorController -> MirrorQueue -+-> EventWriter
 *     ClusterInformers -> HoldController ------------------+
 *
 * Nothing outlives the term. When the Lease is lost, the clients stop and all that waits is dropped: the next leader
 * lists the sources, and merging makes it harmless to do again what was done.
 */
import { isMirrorPolicy } from "../api/policy.ts";
import type { Reporter } from "../api/reporter.ts";
import { EventWriter } from "../events/writer.ts";
import { HoldController } from "../hold/controller.ts";
import type { Reflector } from "../kube/reflector.ts";
import { MirrorController } from "../mirror/controller.ts";
import { NodePods } from "../mirror/node-pods.ts";
import { MirrorQueue } from "../mirror/queue.ts";
import { SourceWatches } from "../mirror/source-watches.ts";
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
  resyncIntervalMs: number;
  namespaceLabels?: readonly string[];
  /** For tests, which cannot wait for the real bounds to be reached. */
  capacity?: number;
  sourceBytes?: number;
}

/** Beside `run`, what the probes and the metrics look at. */
export interface Operator extends Runnable {
  /** The watches that `watch_up` reports. Mirroring goes on without those for holds, so they skip readiness. */
  watches: () => { reflector: Reflector; healthy: boolean; skipsReadiness?: boolean }[];
  holds: () => Snapshot["holds"];
  loops: ControllerLoop[];
  parked: () => number;
  policies: () => Snapshot["policies"];
  activity: () => Snapshot["activity"];
}

export function newOperator(clients: Clients, reporter: Reporter, options: OperatorOptions): Operator {
  const { mirrors, watches, discovery, permissions, rateLimiter } = clients;
  const common = { ...options, clock, reporter, discovery };

  const policies = new PolicyStore({ ...common, client: watches });
  const unsynced = (): string[] => holds.unsynced();
  const status = new PolicyController({ ...common, client: clients.status, policies, permissions, unsynced });
  const objects = new ObjectCache({ ...common, client: watches, reader: new ObjectReader(mirrors, clock) });
  const events = new EventWriter({ ...common, client: mirrors, lister: watches });
  const onRecovery = (): void => {
    sources.requestLists();
  };
  const queue = new MirrorQueue({ ...common, onRecovery, policies, status, objects, events, rateLimiter });
  const nodePods = new NodePods(mirrors, discovery);
  const controller = new MirrorController({ ...common, onRecovery, policies, objects, nodePods, queue });
  const sources = new SourceWatches({ ...common, client: watches, controller, objects, events });
  const holds: HoldController = new HoldController({
    ...{ ...common, objects, status, events, watches, reader: mirrors },
    policyExists: (name) => !policies.informer.hasSynced || policies.get(name) !== undefined,
  });
  policies.onActiveChange((active) => {
    objects.follow(active);
    sources.follow(active.filter(isMirrorPolicy));
    holds.follow(active);
  });

  return {
    run: (signal) => runAll(signal, policies.informer, objects, sources, status, controller, holds, queue),
    watches: () => [
      { reflector: policies.informer.reflector, healthy: policies.informer.reflector.healthy },
      ...sources.values(),
      ...(holds.cluster?.reflectors ?? []).map((reflector) => ({
        reflector,
        healthy: reflector.healthy,
        skipsReadiness: true,
      })),
    ],
    loops: [controller.loop, queue.loop, ...holds.loops],
    // A hold that waits for its reminder, or a node for its expiry, is no backlog.
    parked: () =>
      holds.loops.reduce(
        (sum, it) => sum + it.queue.backingOff,
        controller.loop.queue.depth.delayed + queue.loop.queue.depth.delayed,
      ),
    holds: () => holds.gauges(),
    policies: () => status.summary(),
    activity: () => activityOf(events.mirrors.values(), clock.wallTime()),
  };
}
