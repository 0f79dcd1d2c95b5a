/** What every scenario needs: a control plane, tenants with pods, and ways to measure that cost next to nothing. */
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { Api, type KubeEvent, type KubeObject } from "../lib/api.ts";
import { ControlPlane } from "../lib/control-plane.ts";
import { eventually } from "../lib/eventually.ts";
import { aNamespace, anEvent, aPod, aPolicy, blockedBy, onNode } from "../lib/objects.ts";
import { OperatorProcess } from "../lib/operator.ts";
import { output } from "../lib/processes.ts";

export const POLICIES = "/apis/eventmirror.dev/v1alpha1/eventmirrorpolicies";

export class Rig {
  readonly plane: ControlPlane;
  readonly api: Api;
  /** With the operator's own credentials, so that it pays for the same authentication and RBAC. */
  readonly bare: Api;
  readonly kubeconfig: string;
  readonly #namespaces = new Set<string>();

  private constructor(plane: ControlPlane, token: string) {
    this.plane = plane;
    this.api = plane.api;
    this.bare = new Api(plane.port, plane.tls.cert, token);
    this.kubeconfig = plane.writeKubeconfig({ user: { token }, namespace: "event-mirror" });
  }

  static async use(scenario: (rig: Rig) => Promise<void>): Promise<void> {
    const plane = await ControlPlane.start();
    try {
      await plane.install();
      await scenario(new Rig(plane, await plane.tokenFor("event-mirror", "event-mirror")));
    } finally {
      await plane.stop();
    }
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
    for (const name of names) this.#namespaces.add(name);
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
    await Promise.all(
      [...this.#namespaces].map((name) => this.api.request("DELETE", `/api/v1/namespaces/${name}/events`)),
    );
  }

  operator(...flags: string[]): Promise<OperatorProcess> {
    return new OperatorProcess(this.kubeconfig, flags).ready();
  }

  async applyPolicy(name = "bench", spec: object = {}): Promise<void> {
    await this.api.create(aPolicy(name, spec));
  }

  /** Seconds from `begin` until `count` mirrors exist. It follows etcd's revision, since a watch would slow the writer. */
  async timeMirrors(count: number, begin: () => unknown): Promise<number> {
    const revision = async (): Promise<number> =>
      Number((await this.api.request("GET", "/api/v1/namespaces/kube-public/events?limit=1")).metadata.resourceVersion);
    const goal = (await revision()) + count;
    const startedAt = performance.now();
    const begun = begin();
    while ((await revision()) < goal) {
      if (performance.now() - startedAt > 600_000) throw new Error(`${count} mirrors did not come in 10 minutes`);
      await sleep(25);
    }
    const seconds = (performance.now() - startedAt) / 1000;
    await begun;
    // A few of those revisions were the policy's and the API server's own.
    await eventually(async () => {
      const found = (await this.api.mirrors()).length;
      if (found !== count) throw new Error(`Expected ${count} mirrors, and found ${found}`);
    }, 3000);
    return seconds;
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
