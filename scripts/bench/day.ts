/**
 * Counts the writes that tenants get in a simulated day, under the ready-made Karpenter policies. One PDB blocks two
 * nodes all day. An hourly Job has eight pods, each of which blocks a node of its own for 20 minutes.
 *
 * With BENCH_BASELINE set to a built checkout of another release, that one is measured too, with its own policies.
 */
import { readFileSync, renameSync, writeFileSync } from "node:fs";
import path from "node:path";
import { parse } from "yaml";
import type { KubeEvent, KubeObject } from "../lib/api.ts";
import { eventually } from "../lib/eventually.ts";
import { aNamespace, anEvent, aPdb, aPod, blockedBy } from "../lib/objects.ts";
import { OperatorProcess } from "../lib/operator.ts";
import { ROOT, scratchFolder } from "../lib/processes.ts";
import type { Figures } from "./figures.ts";
import { BlockedNode } from "./recorder.ts";
import { Rig } from "./rig.ts";

const POLICIES = ["karpenter", "karpenter-warnings"];
const MINUTE_MS = 60_000;
const DAY_MINUTES = 24 * 60;
const EVENT_TTL_MINUTES = 60;
const JOB_PODS = 8;
const JOB_MINUTES = 20;

/** One write of a mirror. */
interface Write {
  minute: number;
  mirror: KubeEvent;
}

/** An object that blocks a node, from one minute up to but not including another. */
interface Block {
  target: KubeObject;
  from: number;
  until: number;
  node: BlockedNode;
}

export async function day(figures: Figures): Promise<void> {
  const releases = { "this build": ROOT, baseline: process.env.BENCH_BASELINE };
  for (const [release, checkout] of Object.entries(releases)) {
    if (!checkout) continue;
    await Rig.use(async (rig) => {
      const { blocks, writes } = await simulate(rig, checkout);
      for (const policy of POLICIES) {
        for (const namespace of ["standing", "hourly"]) {
          const own = writes.filter(
            ({ mirror: { metadata } }) =>
              metadata.namespace === namespace && metadata.labels?.["eventmirror.dev/policy"] === policy,
          );
          const ownBlocks = blocks.filter(({ target }) => target.metadata.namespace === namespace);
          const title = `${release}, ${policy}, ${namespace} block:`;
          figures.add(`${title} writes`, own.length);
          figures.add(`${title} Events`, new Set(own.map(({ mirror }) => mirror.metadata.name)).size);
          figures.add(`${title} minutes with no mirror`, minutesUnseen(ownBlocks, own));
        }
      }
    });
  }
}

async function simulate(rig: Rig, checkout: string): Promise<{ blocks: Block[]; writes: Write[] }> {
  const { api } = rig;
  await api.createAll(["standing", "hourly"].map((name) => aNamespace(name)));
  const blocks = await createBlocks(rig);
  for (const policy of POLICIES) {
    await api.create(
      parse(readFileSync(path.join(checkout, `manifests/policies/${policy}.yaml`), "utf8")) as KubeObject,
    );
  }

  const startMs = Math.ceil(Date.now() / 1000) * 1000;
  const clockFile = path.join(scratchFolder(), "offset");
  let offsetMs = 0;
  const setOffset = (ms: number): void => {
    offsetMs = Math.max(offsetMs, ms);
    writeFileSync(`${clockFile}.new`, String(offsetMs));
    renameSync(`${clockFile}.new`, clockFile);
  };
  setOffset(0);
  const clock = new URL(`../lib/stepped-clock.js?file=${encodeURIComponent(clockFile)}`, import.meta.url);
  const command = [process.execPath, `--import=${clock.href}`, path.join(checkout, "dist", "main.js")];
  const operator = await new OperatorProcess(rig.kubeconfig, ["--log-level=debug"], command).ready();

  const writes: Write[] = [];
  const stopWatch = await api.watch("/api/v1/events?labelSelector=eventmirror.dev/policy", (mirror) => {
    writes.push({ minute: (Date.parse(mirror.lastTimestamp ?? "") - startMs) / MINUTE_MS, mirror });
  });
  try {
    for (let minute = 0; minute < DAY_MINUTES; minute++) {
      const nowMs = startMs + minute * MINUTE_MS;
      setOffset(nowMs - Date.now());
      const time = new Date(nowMs).toISOString().replace(".000", "");
      const reports = blocks.filter(({ until }) => minute < until).map(({ node }) => node.report(minute, time));
      if ((await Promise.all(reports)).includes(true)) await caughtUp(rig, operator, time);
      for (const { node, until } of blocks) if (minute === until + EVENT_TTL_MINUTES) await node.expire();
    }
    // The watch is in order, so it has delivered every write once it has delivered this one.
    const last = await api.create(
      anEvent("", { metadata: { namespace: "default", name: "last", labels: { "eventmirror.dev/policy": "" } } }),
    );
    await eventually(() => {
      if (writes.at(-1)?.mirror.metadata.uid !== last.metadata.uid) throw new Error("The watch of mirrors is behind");
    });
  } finally {
    stopWatch();
    await operator.stop();
  }
  return { blocks, writes };
}

async function createBlocks({ api }: Rig): Promise<Block[]> {
  const blocks: Block[] = [];
  const block = (target: KubeObject, from: number, until: number): void => {
    blocks.push({ target, from, until, node: new BlockedNode(api, `node-${blocks.length}`, blockedBy(target), from) });
  };
  const pdb = await api.create(aPdb("standing", "checkout"));
  block(pdb, 0, DAY_MINUTES);
  block(pdb, 1, DAY_MINUTES);

  for (let hour = 0; hour < 24; hour++) {
    const template = { spec: { ...(aPod("", "").spec as object), restartPolicy: "Never" } };
    const metadata = { namespace: "hourly", name: `etl-${hour}` };
    const job = await api.create<KubeObject>({ apiVersion: "batch/v1", kind: "Job", metadata, spec: { template } });
    const ownerReferences = [
      { apiVersion: "batch/v1", kind: "Job", name: metadata.name, uid: job.metadata.uid, controller: true },
    ];
    const pods = Array.from({ length: JOB_PODS }, (_, at) =>
      aPod("hourly", `${metadata.name}-${at}`, { ownerReferences }),
    );
    for (const pod of await api.createAll(pods)) block(pod, hour * 60, hour * 60 + JOB_MINUTES);
  }
  return blocks;
}

/** Sources arrive in order. So all are done once a new one has its outcome, and the queues are empty. */
async function caughtUp({ api }: Rig, operator: OperatorProcess, time: string): Promise<void> {
  const marker = await api.create(anEvent("Names nobody", { firstTimestamp: time, lastTimestamp: time }));
  await eventually(
    async () => {
      const hasOutcome = operator.logs.some(({ source }) => source?.name === marker.metadata.name);
      if (!hasOutcome || (await operator.metric("queue_depth")) > 0)
        throw new Error(`The operator is behind at ${time}`);
    },
    120_000,
    5,
  );
  // Keep only the first lines, which have the operator's addresses.
  operator.logs.splice(operator.logs.findIndex(({ msg }) => msg === "Started") + 1);
  await api.delete(marker);
}

/** The minutes in which an object blocked a node, and had no mirror that the API server would still have kept. */
function minutesUnseen(blocks: readonly Block[], writes: readonly Write[]): number {
  let unseen = 0;
  for (const { target, from, until } of blocks) {
    const own = writes.filter(({ mirror }) => mirror.involvedObject.uid === target.metadata.uid);
    for (let now = from; now < until; now++) {
      if (!own.some(({ minute }) => minute <= now && now < minute + EVENT_TTL_MINUTES)) unseen++;
    }
  }
  return unseen;
}
