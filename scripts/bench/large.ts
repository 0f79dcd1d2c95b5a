/**
 * 5,000 nodes become blocked over two minutes, and their twins repeat every two minutes after that. Each repeat is a
 * round. During those, which is the busier time, a new pod starts to block every second. Throughout, other pods
 * come and go in the same namespaces.
 */
import { setTimeout as sleep } from "node:timers/promises";
import type { KubeEvent, KubeObject } from "../lib/api.ts";
import { namespacesOf } from "../lib/neighbours.ts";
import { anEvent, blockedBy, onNode, onNodeClaim, secondsFromNow } from "../lib/objects.ts";
import { PodChurn } from "./churn.ts";
import { quantile, ROUNDS, type Figures } from "./figures.ts";
import { peakMiB, type Rig } from "./rig.ts";

const NODES = 5000;
const REPEAT_SECONDS = 120;

export async function largeCluster(rig: Rig, figures: Figures): Promise<void> {
  const pods = await rig.pods("team", NODES, 1000);
  const latecomers = await rig.pods("late", ROUNDS * REPEAT_SECONDS, ROUNDS * REPEAT_SECONDS);
  await rig.plane.kubectl(["apply", "-f", "manifests/policies/karpenter.yaml"]);
  const operator = await rig.operator();
  const arrivals = await rig.arrivals();
  const churn = new PodChurn(rig.api, namespacesOf(pods));
  const twinsOf = new Map<KubeObject, KubeEvent[]>();

  /** Seconds until it has its mirror. */
  const beginToBlock = async (pod: KubeObject): Promise<number> => {
    const sentAt = performance.now();
    const subjects = [onNode(`node-${pod.metadata.uid ?? ""}`), onNodeClaim(`claim-${pod.metadata.uid ?? ""}`)];
    const twins = subjects.map((involvedObject) => anEvent(blockedBy(pod), { involvedObject }));
    twinsOf.set(pod, await rig.api.createAll(twins));
    return ((await arrivals.of(pod)) - sentAt) / 1000;
  };
  const repeat = async (pod: KubeObject, count: number): Promise<void> => {
    for (const twin of twinsOf.get(pod) ?? []) await rig.api.patch(twin, { count, lastTimestamp: secondsFromNow(0) });
  };

  const first = await spread(pods, beginToBlock);
  figures.add("Seconds within which 99% of the first 5,000 mirrors came", quantile(first, 0.99));

  const totals = (): Promise<[number, number]> =>
    Promise.all([operator.metric("api_requests_total"), operator.metric("process_cpu_seconds_total")]);
  for (let count = 2; count < 2 + ROUNDS; count++) {
    const [startedAt, changesBefore, before] = [performance.now(), churn.changes, await totals()];
    const [delays] = await Promise.all([
      spread(latecomers.splice(0, REPEAT_SECONDS), beginToBlock),
      spread(pods, (pod) => repeat(pod, count)),
    ]);
    const [seconds, after] = [(performance.now() - startedAt) / 1000, await totals()];
    figures.add("Changes to other pods a second", (churn.changes - changesBefore) / seconds);
    await sleep(1000);

    const upToDate = (await rig.api.mirrors()).filter((mirror) => mirror.count === count);
    figures.add("Seconds within which 99% of new mirrors came amid the repeats", quantile(delays, 0.99));
    figures.add("Mirrors of 5,000 with the round's count, 1 s after it", upToDate.length);
    figures.add("Requests a second", (after[0] - before[0]) / seconds);
    figures.add("Thousandths of a core", (1000 * (after[1] - before[1])) / seconds);
    figures.add("Peak MiB so far", await peakMiB(operator.child.pid));
  }
  await churn.stop();
  arrivals.stop();
  await operator.stop();
}

/** Acts on each pod, evenly over the two minutes, without waiting for the one before. */
async function spread<T>(pods: readonly KubeObject[], act: (pod: KubeObject) => Promise<T>): Promise<T[]> {
  const startedAt = performance.now();
  const acts: Promise<T>[] = [];
  for (const [at, pod] of pods.entries()) {
    await sleep(Math.max(0, startedAt + (1000 * REPEAT_SECONDS * at) / pods.length - performance.now()));
    acts.push(act(pod));
  }
  return Promise.all(acts);
}
