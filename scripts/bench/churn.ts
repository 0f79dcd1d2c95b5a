/** Pods that come, start, become ready and go, at a steady rate. No source names them, but the operator watches them. */
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { Api, KubeObject } from "../lib/api.ts";
import { aPod, secondsFromNow, unique } from "../lib/objects.ts";

const CHANGES_A_SECOND = 20;
const CHANGES_IN_A_LIFE = 4;
const STEP_MS = 2000;

export class PodChurn {
  /** So far. */
  changes = 0;
  readonly #api: Api;
  readonly #lives = new Set<Promise<void>>();
  readonly #timer: NodeJS.Timeout;
  #failure?: Error;

  constructor(api: Api, namespaces: readonly string[], nodeOf = (at: number): string => `node-${at % 5000}`) {
    this.#api = api;
    let born = 0;
    const begin = (): void => {
      const life = this.#live(aReplica(namespaces[born % namespaces.length] ?? "default", nodeOf(born++)))
        .catch((error: unknown) => void (this.#failure ??= error as Error))
        .finally(() => this.#lives.delete(life));
      this.#lives.add(life);
    };
    this.#timer = setInterval(begin, (1000 * CHANGES_IN_A_LIFE) / CHANGES_A_SECOND);
  }

  /** Throws if any change failed. */
  async stop(): Promise<void> {
    clearInterval(this.#timer);
    await Promise.all(this.#lives);
    if (this.#failure) throw this.#failure;
  }

  async #live(pod: KubeObject): Promise<void> {
    const steps = [
      (): Promise<unknown> => this.#api.create(pod),
      (): Promise<unknown> => this.#api.patch(pod, { status: runningStatus(false) }, "status"),
      (): Promise<unknown> => this.#api.patch(pod, { status: runningStatus(true) }, "status"),
      (): Promise<unknown> => this.#api.delete(pod),
    ];
    for (const step of steps) {
      await step();
      this.changes++;
      await sleep(STEP_MS);
    }
  }
}

const CONTAINERS = ["app", "proxy"];
const imageOf = (container: string): string => `example.invalid/shop/${container}:1.42.0`;

/** A Deployment's pod with a sidecar. */
export function aReplica(namespace: string, node: string): KubeObject {
  const replicaSet = "checkout-7d9c6b5f48";
  const pod = aPod(namespace, unique(replicaSet), {
    labels: {
      "app.kubernetes.io/name": "checkout",
      "app.kubernetes.io/instance": `checkout-${namespace}`,
      "app.kubernetes.io/version": "1.42.0",
      "app.kubernetes.io/managed-by": "Helm",
      "helm.sh/chart": "checkout-3.1.0",
      "pod-template-hash": "7d9c6b5f48",
    },
    annotations: {
      "checksum/config": randomUUID(),
      "kubectl.kubernetes.io/restartedAt": secondsFromNow(0),
      "prometheus.io/port": "9090",
      "prometheus.io/scrape": "true",
    },
    ownerReferences: [
      { apiVersion: "apps/v1", kind: "ReplicaSet", name: replicaSet, uid: randomUUID(), controller: true },
    ],
  });
  const containers = CONTAINERS.map((name, at) => ({
    name,
    image: imageOf(name),
    env: Array.from({ length: 12 }, (_, n) => ({ name: `SETTING_${n}`, value: `the value of setting ${n}` })),
    ports: [{ containerPort: 8080 + at }],
    resources: { requests: { cpu: "100m", memory: "128Mi" }, limits: { memory: "256Mi" } },
    readinessProbe: { httpGet: { path: "/readyz", port: 8080 + at } },
    volumeMounts: [{ name: "config", mountPath: "/etc/checkout" }],
  }));
  return {
    ...pod,
    spec: { nodeName: node, containers, volumes: [{ name: "config", configMap: { name: "checkout" } }] },
  };
}

/** As a kubelet reports it. */
export function runningStatus(ready: boolean, secondsAgo = 0): object {
  const now = secondsFromNow(-secondsAgo);
  const conditions = Object.entries({ PodScheduled: true, Initialized: true, ContainersReady: ready, Ready: ready });
  return {
    phase: "Running",
    startTime: now,
    conditions: conditions.map(([type, holds]) => ({
      type,
      status: holds ? "True" : "False",
      lastTransitionTime: now,
    })),
    containerStatuses: CONTAINERS.map((name) => ({
      name,
      ready,
      restartCount: 0,
      image: imageOf(name),
      imageID: imageOf(name),
      state: { running: { startedAt: now } },
    })),
  };
}
