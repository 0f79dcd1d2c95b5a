import type { KubeObject } from "../lib/api.ts";
import { ControlPlane } from "../lib/control-plane.ts";
import { eventually } from "../lib/eventually.ts";
import { aNamespace, anEvent, aPod, aPolicy, blockedBy } from "../lib/objects.ts";
import { OperatorProcess } from "../lib/operator.ts";
import { ROUNDS, type Figures } from "./figures.ts";

const GIVE_UP_MS = 120_000;

/**
 * Seconds from etcd's versions going backwards until a source created after that is mirrored. The clock starts when
 * the control plane is back, and a round that is given up counts as Infinity.
 */
export async function restore(figures: Figures): Promise<void> {
  for (let round = 0; round < ROUNDS; round++) {
    figures.add(
      "Seconds until mirroring resumes after the Events' etcd is wiped",
      await secondsAfter(await ControlPlane.startWithEventsEtcd(), (plane) => plane.eventsEtcd.wipe()),
    );
    figures.add(
      "Seconds until mirroring resumes after etcd is restored from an older copy",
      await secondsAfter(await ControlPlane.start(), (plane) => plane.restoreEtcd()),
    );
  }
}

/** Stops `plane` when it is done. */
async function secondsAfter(plane: ControlPlane, fault: (plane: ControlPlane) => Promise<void>): Promise<number> {
  const { api } = plane;
  const block = (pod: KubeObject): Promise<unknown> => eventually(() => api.create(anEvent(blockedBy(pod))));
  const mirrored = (pod: KubeObject): Promise<void> =>
    eventually(async () => {
      const mirrors = await api.mirrors("team");
      if (!mirrors.some(({ involvedObject }) => involvedObject.uid === pod.metadata.uid))
        throw new Error(`No mirror came for ${pod.metadata.name}`);
    }, GIVE_UP_MS);

  let operator: OperatorProcess | undefined;
  try {
    await plane.install();
    await api.create(aPolicy("bench"));
    await api.create(aNamespace("team"));
    const [before, after] = [await api.create(aPod("team", "before")), await api.create(aPod("team", "after"))];
    await plane.eventsEtcd.backUp();
    await plane.eventsEtcd.advance();
    operator = new OperatorProcess(await plane.operatorKubeconfig());
    await block(before);
    await mirrored(before);

    await fault(plane);
    const faultAt = performance.now();
    await block(after);
    return await mirrored(after).then(
      () => (performance.now() - faultAt) / 1000,
      () => Infinity,
    );
  } finally {
    await operator?.stop("SIGKILL");
    await plane.stop();
  }
}
