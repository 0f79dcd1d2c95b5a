/** A namespace with real workloads, and what its owner sees and does. */
import assert from "node:assert/strict";
import { MARK, TIMEOUT_S, until, type Cluster } from "./cluster.ts";

/** A shell script for a container that serves until it gets SIGTERM. It is ready once it has made /tmp/ready. */
export const SERVE = "trap exit TERM; touch /tmp/ready; while true; do sleep 1; done";

interface Workload {
  script?: string;
  replicas?: number;
  /** More fields of the pod's spec. */
  pod?: object;
  /** More fields of the container. */
  container?: object;
}

export class Tenant {
  readonly namespace: string;
  readonly #cluster: Cluster;
  /** The label of the nodes that this tenant's pods may use. */
  readonly #label: string;

  constructor(cluster: Cluster, namespace: string) {
    this.namespace = namespace;
    this.#cluster = cluster;
    this.#label = `e2e.eventmirror.dev/${namespace}`;
  }

  kubectl(command: string) {
    return this.#cluster.kubectl(`-n ${this.namespace} ${command}`);
  }

  /** From now on, the scheduler puts this tenant's new pods on that node. Those that are running stay where they are. */
  async scheduleOn(node: string) {
    await this.#cluster.kubectl(`label nodes --all ${this.#label}-`);
    await this.#cluster.kubectl(`label node ${node} ${this.#label}=true`);
  }

  /** Creates a Deployment, and returns the names of its pods once they have started on the node. */
  async deploy(name: string, node: string, { script = SERVE, replicas = 1, pod, container }: Workload = {}) {
    await this.scheduleOn(node);
    const labels = { app: name, tenant: this.namespace };
    const app = {
      name: "app",
      image: this.#cluster.settings.busyboxImage,
      command: ["sh", "-c", script],
      readinessProbe: { exec: { command: ["test", "-e", "/tmp/ready"] }, periodSeconds: 3, timeoutSeconds: 30 },
      securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: ["ALL"] } },
      ...container,
    };
    const spec = {
      containers: [app],
      securityContext: { runAsNonRoot: true, runAsUser: 1000, seccompProfile: { type: "RuntimeDefault" } },
      nodeSelector: { [this.#label]: "true" },
      tolerations: [{ key: MARK, operator: "Exists" }],
      ...pod,
    };
    await this.#cluster.apply(
      { apiVersion: "v1", kind: "Namespace", metadata: { name: this.namespace, labels: { [MARK]: "true" } } },
      {
        apiVersion: "apps/v1",
        kind: "Deployment",
        metadata: { name, namespace: this.namespace },
        spec: { replicas, selector: { matchLabels: labels }, template: { metadata: { labels }, spec } },
      },
    );
    return until(async () => {
      const pods = await this.#cluster.list(`pods -n ${this.namespace} -l app=${name}`);
      assert.deepEqual(
        pods.map((it) => `${it.status.phase} on ${it.spec.nodeName}`),
        Array(replicas).fill(`Running on ${node}`),
      );
      return pods.map(({ metadata }) => String(metadata.name)).sort();
    });
  }

  async ready(deployment: string) {
    await this.kubectl(`rollout status deployment/${deployment} --timeout=${TIMEOUT_S}s`);
  }

  /** Creates the PDB `budget`, which selects all of the tenant's pods. */
  async protect(spec: object) {
    await this.#cluster.apply({
      apiVersion: "policy/v1",
      kind: "PodDisruptionBudget",
      metadata: { name: "budget", namespace: this.namespace },
      spec: { selector: { matchLabels: { tenant: this.namespace } }, ...spec },
    });
  }

  /** Starts `kubectl drain` for this tenant's pods alone, so that several tests can share a node. */
  startDrain(node: string) {
    const flags = `--ignore-daemonsets --pod-selector=tenant=${this.namespace} --timeout=${2 * TIMEOUT_S}s`;
    const drain = { isOver: false, finished: this.#cluster.kubectl(`drain ${node} ${flags}`) };
    const end = () => (drain.isOver = true);
    drain.finished.then(end, end);
    return drain;
  }

  podsOn(node: string) {
    return this.#cluster.list(`pods -n ${this.namespace} --field-selector spec.nodeName=${node}`);
  }

  /** The operator's Events in this namespace. */
  events(fields = "") {
    return this.#cluster.list(`events -n ${this.namespace} -l eventmirror.dev/policy --field-selector=${fields}`);
  }

  /** Waits until the object, such as `Pod/web-0`, has one Event with this reason and text, and returns it. */
  told(object: string, reason: string, text = /./) {
    const [kind, name] = object.split("/");
    return until(async () => {
      const events = await this.events(`involvedObject.kind=${kind},involvedObject.name=${name},reason=${reason}`);
      assert.equal(events.length, 1, `${object} has ${events.length} ${reason} Events in ${this.namespace}.`);
      assert.match(events[0].message, text);
      return events[0];
    });
  }

  holds() {
    return this.#cluster.holds(`-n ${this.namespace}`);
  }
}
