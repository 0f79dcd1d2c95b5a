/** Plays every node's kubelet: a pod is ready as soon as it has a node, and gone as soon as it is deleted. */
import assert from "node:assert/strict";
import { HttpError, type Api, type KubeObject } from "../../scripts/lib/api.ts";
import { eventually } from "../../scripts/lib/eventually.ts";
import { running } from "../../scripts/lib/nodes.ts";

export interface Pod extends KubeObject {
  metadata: KubeObject["metadata"] & { deletionGracePeriodSeconds?: number; finalizers?: string[] };
  spec: { nodeName?: string; containers: { name: string; image: string }[] };
  status: { phase: string; conditions?: { type: string; status: string }[] };
}

interface BudgetStatus {
  disruptedPods?: Record<string, string>;
}

/** A pod with this image stays for all of its grace period. */
export const IGNORES_SIGTERM = "example.invalid/ignores-sigterm";

export class Kubelet {
  readonly #api: Api;
  readonly #paused = new Set<string | undefined>();
  #stopWatching?: () => void;

  constructor(api: Api) {
    this.#api = api;
  }

  async start() {
    this.#stopWatching = await this.#api.watch("/api/v1/pods", (pod) => void this.#sync(pod as KubeObject as Pod));
  }

  stop() {
    this.#stopWatching?.();
    this.#stopWatching = undefined;
  }

  /** The namespace's new pods stay Pending until `resume`. */
  pause(namespace: string) {
    this.#paused.add(namespace);
  }

  async resume(namespace: string) {
    this.#paused.delete(namespace);
    for (const pod of await this.#api.list<Pod>(`/api/v1/namespaces/${namespace}/pods`)) await this.#sync(pod);
  }

  run(pod: Pod, secondsAgo = 0) {
    return this.#report(pod, { ...running(secondsAgo).status, containerStatuses: null });
  }

  crash(pod: Pod, startedSecondsAgo = 0) {
    const state = { waiting: { reason: "CrashLoopBackOff" } };
    const containerStatuses = pod.spec.containers.map(({ name, image }) => ({ name, image, state }));
    return this.#report(pod, { ...running(startedSecondsAgo, "False").status, containerStatuses });
  }

  /** Its containers have ended. */
  async end(pod: Pod) {
    // A StatefulSet reuses the name, and a budget that had yet to see this pod go would not count the next for 2 minutes.
    await eventually(
      async () => {
        const budgets = await this.#api.list(
          `/apis/policy/v1/namespaces/${pod.metadata.namespace}/poddisruptionbudgets`,
        );
        assert.ok(budgets.every(({ status }) => !(status as BudgetStatus).disruptedPods?.[pod.metadata.name]));
      },
      120_000,
      200,
    );
    await this.#report(pod, { phase: "Failed", conditions: [{ type: "Ready", status: "False" }] });
    await this.#api.request("DELETE", `${pathOf(pod)}?gracePeriodSeconds=0`);
  }

  #report(pod: Pod, status: object) {
    return this.#api.request("PATCH", `${pathOf(pod)}/status`, { metadata: { uid: pod.metadata.uid }, status });
  }

  async #sync(pod: Pod) {
    const { metadata, spec, status } = pod;
    if (!spec.nodeName || status.phase === "Failed" || metadata.deletionGracePeriodSeconds === 0) return;
    try {
      if (metadata.deletionGracePeriodSeconds === undefined) {
        if (status.phase === "Pending" && !this.#paused.has(metadata.namespace)) await this.run(pod);
      } else if (spec.containers.every(({ image }) => image !== IGNORES_SIGTERM)) await this.end(pod);
    } catch (error) {
      // The pod has gone, or another has its name.
      const isStale = error instanceof HttpError && (error.code === 404 || /uid/i.test(error.message));
      if (!isStale && this.#stopWatching) throw error;
    }
  }
}

function pathOf({ metadata: { namespace, name } }: Pod) {
  return `/api/v1/namespaces/${namespace}/pods/${name}`;
}
