/** What every scenario needs: a control plane, tenants with pods, and ways to measure that cost next to nothing. */
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { Api, type KubeEvent, type KubeObject } from "../lib/api.ts";
import { ControlPlane } from "../lib/control-plane.ts";
import { eventually } from "../lib/eventually.ts";
import { aNamespace, anEvent, aPod, aPolicy, blockedBy, onNode } from "../lib/objects.ts";
import { MAIN, OperatorProcess } from "../lib/operator.ts";
import { output } from "../lib/processes.ts";
import { removeEvents } from "./copies.ts";

export const POLICIES = "/apis/eventmirror.dev/v1alpha1/eventmirrorpolicies";

/** A heap limit of 259 MiB, as V8 chooses in a container of 384 MiB. */
const HEAP_IN_POD = ["--max-old-space-size=256", "--max-semi-space-size=1"];

export class Rig {
  readonly plane: ControlPlane;
  readonly api: Api;
  /** With the operator's own credentials, so that it pays for the same authentication and RBAC. */
  readonly bare: Api;
  readonly kubeconfig: string;
  readonly #prefixes = new Set<string>();

  private constructor(plane: ControlPlane, token: string) {
    this.plane = plane;
    this.api = plane.api;
    this.bare = new Api(plane.port, plane.tls.cert, token);
    this.kubeconfig = plane.writeKubeconfig({ user: { token }, namespace: "event-mirror" });
  }

  static async start(): Promise<Rig> {
    const plane = await ControlPlane.start();
    await plane.install();
    return new Rig(plane, await plane.tokenFor("event-mirror", "event-mirror"));
  }

  static async use(scenario: (rig: Rig) => Promise<void>): Promise<void> {
    const rig = await Rig.start();
    await scenario(rig).finally(() => rig.plane.stop());
  }

  /** `count` pods, dealt round so many namespaces. */
  async pods(
    prefix: string,
    count: number,
    namespaces: number,
    nodeOf?: (at: number) => string,
  ): Promise<KubeObject[]> {
    const names = Array.from({ length: namespaces }, (_, at) => `${prefix}-${at}`);
    await this.api.createAll(names.map((name) => aNamespace(name)));
    this.#prefixes.add(prefix);
    const pods = Array.from({ length: count }, (_, at) =>
      aPod(`${prefix}-${at % namespaces}`, `worker-${at}`, { node: nodeOf?.(at), labels: { app: "worker" } }),
    );
    return this.api.createAll(pods);
  }

  /** One source for each pod, each on a node of its own. */
  block(pods: readonly KubeObject[]): Promise<KubeEvent[]> {
    return this.api.createAll(pods.map((pod, at) => anEvent(blockedBy(pod), { involvedObject: onNode(`node-${at}`) })));
  }

  async clearMirrors(): Promise<void> {
    await this.api.request("DELETE", POLICIES);
    // Through the API server, this would cost as much as writing them did.
    for (const prefix of this.#prefixes) await removeEvents(this.plane.etcd, `${prefix}-`);
  }

  operator(...flags: string[]): Promise<OperatorProcess> {
    return new OperatorProcess(this.kubeconfig, flags).ready();
  }

  /** A build of the operator, with the heap that V8 allows it under the chart's memory limit. It is not ready yet. */
  operatorAsInItsPod(main = MAIN): OperatorProcess {
    return new OperatorProcess(this.kubeconfig, [], [process.execPath, ...HEAP_IN_POD, main]);
  }

  async applyPolicy(name = "bench", spec: object = {}): Promise<void> {
    await this.api.create(aPolicy(name, spec));
  }

  /** Seconds from `begin` until a watch has seen the first of `count` new mirrors, and the last. */
  async timeMirrors(count: number, begin: () => unknown): Promise<{ first: number; last: number }> {
    const seenAt = new Map<string | undefined, number>();
    let finish = (): void => undefined;
    const finished = new Promise<void>((resolve) => (finish = resolve));
    const stop = await this.api.watch("/api/v1/events?labelSelector=eventmirror.dev/policy", ({ metadata }) => {
      if (seenAt.set(metadata.uid, seenAt.get(metadata.uid) ?? performance.now()).size === count) finish();
    });
    const startedAt = performance.now();
    await Promise.all([begin(), Promise.race([finished, sleep(900_000, undefined, { ref: false })])]).finally(stop);
    if (seenAt.size !== count) throw new Error(`Expected ${count} mirrors, and saw ${seenAt.size}`);
    const seconds = [...seenAt.values()].map((at) => (at - startedAt) / 1000);
    return { first: seconds[0] ?? NaN, last: seconds.at(-1) ?? NaN };
  }

  /** Reports when each target's first mirror is seen by a watch. */
  async arrivals(namespace?: string): Promise<{ of: (target: KubeObject) => Promise<number>; stop: () => void }> {
    const seen = new Map<string, number>();
    const waiting = new Map<string, (at: number) => void>();
    const path = `/api/v1${namespace ? `/namespaces/${namespace}` : ""}/events?labelSelector=eventmirror.dev/policy`;
    const stop = await this.api.watch(path, ({ involvedObject: { uid = "" } }) => {
      if (!seen.has(uid)) seen.set(uid, performance.now());
      waiting.get(uid)?.(performance.now());
    });
    const of = ({ metadata: { uid = "", name } }: KubeObject): Promise<number> =>
      new Promise((resolve, reject) => {
        const at = seen.get(uid);
        if (at === undefined) waiting.set(uid, resolve);
        else resolve(at);
        setTimeout(reject, 180_000, new Error(`No mirror came for ${name}`)).unref();
      });
    return { of, stop };
  }

  async apiServerCpuSeconds(): Promise<number> {
    return Number(/^process_cpu_seconds_total (.*)$/m.exec(await this.api.request<string>("GET", "/metrics"))?.[1]);
  }
}

export async function idle(operator: OperatorProcess, outcomes: number, everyMs = 250): Promise<void> {
  await eventually(
    async () => {
      const [done, waiting] = [await operator.metric("outcomes_total"), await operator.metric("queue_depth")];
      if (done < outcomes || waiting > 0) throw new Error(`${done} of ${outcomes} outcomes, and ${waiting} waiting`);
    },
    300_000,
    everyMs,
  );
}

/** Peak resident memory. Only Linux keeps the peak; elsewhere this is the current figure. */
export async function peakMiB(pid = 0): Promise<number> {
  const kib =
    process.platform === "linux"
      ? /VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]
      : await output("ps", ["-o", "rss=", "-p", String(pid)]);
  return Number(kib) / 1024;
}
