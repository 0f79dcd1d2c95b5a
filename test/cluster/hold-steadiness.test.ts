/** The Events stay steady while pods crash, get repaired and are evicted, and the real disruption controller follows. */
import assert from "node:assert/strict";
import { test, type TestContext } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import type { KubeObject } from "../../scripts/lib/api.ts";
import { holdEvents } from "../../scripts/lib/nodes.ts";
import type { OperatorProcess } from "../../scripts/lib/operator.ts";
import { aPdb, useCluster } from "../support/cluster.ts";
import { holdsOn } from "../support/holds.ts";
import { Kubelet } from "../support/kubelet.ts";
import { Scene, until } from "../support/scene.ts";

const cluster = useCluster();
const { eventsOn, told, holdsOf } = holdsOn(cluster);

/** Pods that started this long ago are past their start, so an unready one is in need of repair. */
const AGE_SECONDS = 600;
/** The `holds.after` of the scenes that are timed. Each of their steps is far shorter, and all together are longer. */
const AFTER_SECONDS = 15;
const STEP_MS = 2000;

interface Stage {
  it: Scene;
  pdb: KubeObject;
  operator: OperatorProcess;
  /** Deploys pods under a PDB on a cordoned node, with a policy for that node alone. */
  deploy: (replicas: number, pdbSpec: object, afterSeconds: number) => ReturnType<Scene["running"]>;
}

function allows({ it, pdb }: Stage, disruptions: number) {
  return until(async () => {
    const { status } = await it.api.get(pdb);
    assert.equal((status as { disruptionsAllowed: number }).disruptionsAllowed, disruptions);
  }, 50);
}

/** The tenant follows the advice, and the next thing that they read is the end. */
async function endsUnchanged({ pdb }: Stage, advice: RegExp, follow: () => Promise<unknown>) {
  const before = await told(pdb, advice);
  await follow();
  await told(pdb, /no longer holds/, "HoldEnded");
  assert.deepEqual(await told(pdb), before);
}

const SCENES: Record<string, (stage: Stage) => Promise<void>> = {
  async "a crash loop is told although no crash lasts for long, keeps its age, and does not end"(stage) {
    const { it, pdb, operator, deploy } = stage;
    const [pod] = await deploy(3, { maxUnavailable: 1 }, AFTER_SECONDS);
    const ages = new Set<number>();
    const crashOnce = async () => {
      await it.kubelet.crash(pod, AGE_SECONDS);
      await holdsOf(operator, it.namespace, 1);
      ages.add(await operator.metric("hold_since_timestamp_seconds", { namespace: it.namespace }));
      await sleep(STEP_MS);
      await it.kubelet.run(pod, AGE_SECONDS);
      await holdsOf(operator, it.namespace, 0);
    };
    for (let crashes = 0; (await eventsOn(pdb, "HoldingNode")).length === 0; crashes++) {
      assert.ok(crashes < AFTER_SECONDS, "the crash loop was never told");
      await crashOnce();
    }
    const event = await told(pdb);
    await crashOnce();
    await crashOnce();
    assert.deepEqual(await holdEvents(it.api, it.namespace), [event]);
    assert.deepEqual([...ages], [Date.parse(String(event.firstTimestamp)) / 1000]);
  },

  async "a drain that makes progress is silent, although its PDB is used up for longer than holds.after"(stage) {
    const { it, operator, deploy } = stage;
    const [, ...leaving] = await deploy(11, { maxUnavailable: 1 }, AFTER_SECONDS);
    await it.addNode();
    it.kubelet.pause(it.namespace);
    for (const { metadata } of leaving) {
      await until(() => it.evict(metadata.name), 50);
      await allows(stage, 0);
      await holdsOf(operator, it.namespace, 1);
      await sleep(STEP_MS);
      await until(async () => {
        const replacement = (await it.pods()).find(({ spec, status }) => spec.nodeName && status.phase === "Pending");
        await it.kubelet.run(replacement ?? assert.fail("no replacement has been scheduled"));
      }, 50);
    }
    await holdsOf(operator, it.namespace, 0);
    assert.deepEqual(await holdEvents(it.api, it.namespace), []);
  },

  async "repairing the pod, as advised, does not rewrite the Event"(stage) {
    const [pod] = await stage.deploy(3, { maxUnavailable: 1 }, 2);
    await stage.it.kubelet.crash(pod, AGE_SECONDS);
    await endsUnchanged(stage, /Repair that pod/, () => stage.it.kubelet.run(pod, AGE_SECONDS));
  },

  async "setting maxUnavailable: 1, as advised, does not rewrite the Event"(stage) {
    await stage.deploy(2, { minAvailable: 2 }, 2);
    const spec = { minAvailable: null, maxUnavailable: 1 };
    await endsUnchanged(stage, /Set maxUnavailable: 1/, () => stage.it.api.patch(stage.pdb, { spec }));
  },
};

async function newStage(t: TestContext, kubelet: Kubelet, operator: OperatorProcess): Promise<Stage> {
  const it = new Scene(cluster, kubelet, await cluster.tenant());
  await it.addNode(it.node);
  const deploy: Stage["deploy"] = async (replicas, pdbSpec, afterSeconds) => {
    const holds = { after: `${afterSeconds}s`, nodeSelector: { matchLabels: { name: it.node } } };
    await cluster.readiness(await cluster.policy(t, { holds, mirror: { minInterval: "0s" } }), "Active");
    await it.deploy(replicas);
    const pods = await it.running(replicas);
    await it.budget(pdbSpec);
    await it.cordon();
    return pods;
  };
  return { it, pdb: aPdb(it.namespace, "web"), operator, deploy };
}

test("with the real disruption controller", { concurrency: true }, async (t) => {
  if (!cluster.plane.hasControllerManager)
    return t.skip("needs kube-controller-manager, which conda-forge has and envtest lacks");
  cluster.plane.startControllerManager("deployment", "replicaset", "disruption", "nodelifecycle");
  cluster.plane.startScheduler();
  const kubelet = new Kubelet(cluster.api);
  await kubelet.start();
  t.after(() => kubelet.stop());
  const operator = await cluster.launch(t);
  await operator.ready();
  await Promise.all(
    Object.entries(SCENES).map(([title, play]) =>
      t.test(title, async (scene) => play(await newStage(scene, kubelet, operator))),
    ),
  );
});
