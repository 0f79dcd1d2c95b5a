/** The yardstick for rate and delay: a bare client that only creates the Events that an operator would. */
import { setTimeout as sleep } from "node:timers/promises";
import type { KubeEvent, KubeObject } from "../lib/api.ts";
import { anEvent, blockedBy, onNode, unique } from "../lib/objects.ts";
import { median } from "./figures.ts";
import type { Rig } from "./rig.ts";

export const BACKLOG = 3000;
export const DELAYS = 300;

/** The Event that the operator would write. */
function mirrorOf(pod: KubeObject): KubeEvent {
  const { namespace, name, uid } = pod.metadata;
  const labels = { "app.kubernetes.io/managed-by": "event-mirror", "eventmirror.dev/policy": "bare" };
  return anEvent(`${blockedBy(pod)} [Node node-1]`, {
    metadata: { namespace, name: unique(name), labels },
    involvedObject: { apiVersion: "v1", kind: "Pod", namespace, name, uid },
    related: onNode("node-1"),
    reportingComponent: "event-mirror",
  });
}

/** To write a mirror on each pod. */
export function bareSeconds(rig: Rig, pods: readonly KubeObject[]): Promise<number> {
  const mirrors = pods.map(mirrorOf);
  return rig.timeMirrors(mirrors.length, () => rig.bare.createAll(mirrors));
}

/**
 * From sending an Event to seeing a mirror on the pod through a watch, one at a time. The machine's speed drifts, so
 * each source is timed right beside a bare write on a bystander.
 */
export async function medianDelaysMs(
  rig: Rig,
  targets: readonly KubeObject[],
  bystanders: readonly KubeObject[],
): Promise<{ bare: number; mirror: number }> {
  const arrivals = await rig.arrivals();
  const time = async (pod: KubeObject, event: KubeEvent): Promise<number> => {
    await sleep(5);
    const sentAt = performance.now();
    const [seenAt] = await Promise.all([arrivals.of(pod), rig.bare.create(event)]);
    return seenAt - sentAt;
  };
  const [bare, mirror]: [number[], number[]] = [[], []];
  for (const [at, pod] of targets.entries()) {
    const bystander = bystanders[at] ?? pod;
    bare.push(await time(bystander, mirrorOf(bystander)));
    mirror.push(await time(pod, anEvent(blockedBy(pod))));
  }
  arrivals.stop();
  return { bare: median(bare), mirror: median(mirror) };
}
