/** Installs, upgrades and removes the operator. The commands are read from the manual, so the two cannot drift apart. */
import assert from "node:assert/strict";
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import { ROOT, scratchFolder } from "../../../scripts/lib/processes.ts";
import { TIMEOUT_S, until, type Cluster } from "./cluster.ts";

/** A checkout, and the image that was built from it. */
export interface Release {
  folder: string;
  image: string;
}

/** The commands that begin with `start` in a page's shell examples, each on one line and without its comment. */
export function commandsIn(page: string, start: string) {
  const blocks = [...readFileSync(path.join(ROOT, page), "utf8").matchAll(/^```sh\n(.*?)^```/gms)];
  const lines = blocks.flatMap(([, block = ""]) => block.replaceAll("\\\n", "").split("\n"));
  const commands = lines.filter((line) => line.startsWith(start)).map((line) => line.replace(/\s+#.*/, ""));
  assert.notEqual(commands.length, 0, `${page} has no command that begins with "${start}".`);
  return commands;
}

export class Installation {
  readonly #cluster: Cluster;

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  /** Runs a Helm command in a folder that has the release's chart and my-values.yaml, and adds the image's values. */
  #helm(command: string, { folder, image }: Release, values: object) {
    const cwd = scratchFolder();
    cpSync(path.join(folder, "manifests/chart"), path.join(cwd, "manifests/chart"), { recursive: true });
    writeFileSync(path.join(cwd, "my-values.yaml"), JSON.stringify(values));
    const [, repository, tag] = /^(.+):([\w.-]+)$/.exec(image) ?? assert.fail(`${image} is not REPOSITORY:TAG.`);
    return this.#cluster.shell(`${command} --set image.repository=${repository} --set-string image.tag=${tag}`, cwd);
  }

  async installAsInReadme(release: Release) {
    await this.#helm(commandsIn("README.md", "helm install")[0] ?? "", release, {});
    await this.#rolledOut(release);
  }

  async install(release: Release, values: object, flags = "") {
    await this.#helm(`${commandsIn("docs/install.md", "helm install")[0]} ${flags}`, release, values);
    await this.#rolledOut(release);
  }

  async upgrade(release: Release, values: object) {
    await this.#helm(commandsIn("docs/install.md", "helm upgrade")[0] ?? "", release, values);
    await this.#rolledOut(release);
  }

  async rollBack(to: Release) {
    await this.#cluster.shell("helm rollback event-mirror -n event-mirror");
    await this.#rolledOut(to);
  }

  async restart(release: Release) {
    await this.#cluster.kubectl("rollout restart deployment/event-mirror -n event-mirror");
    await this.#rolledOut(release);
  }

  async uninstallChart() {
    await this.#cluster.shell(`${commandsIn("docs/install.md", "helm uninstall")[0]} --ignore-not-found`);
  }

  /** Also removes the CRD and its guard. It does nothing on a cluster that has no installation. */
  async uninstallAll() {
    await this.uninstallChart();
    for (const command of commandsIn("docs/install.md", "kubectl delete").filter((it) => !it.includes(" -k "))) {
      await this.#cluster.shell(`${command} --ignore-not-found`);
    }
  }

  pods() {
    return this.#cluster.list("pods -n event-mirror -l app.kubernetes.io/name=event-mirror");
  }

  /** The name of the pod that holds the Lease, once one of the present pods does. */
  leader() {
    return until(async () => {
      const { holderIdentity = "" } = (await this.#cluster.get("lease event-mirror -n event-mirror")).spec;
      const pod = (await this.pods()).find(({ metadata }) => holderIdentity.startsWith(metadata.name));
      assert.ok(pod, `The Lease is held by "${holderIdentity}", which is not one of the pods.`);
      return String(pod.metadata.name);
    });
  }

  /** Waits until the policy is ready in its latest generation, or is not ready for the `reason` that is given. */
  policyIs(name: string, status: "True" | "False", reason?: string) {
    return until(async () => {
      const policy = await this.#cluster.get(`eventmirrorpolicy ${name}`);
      const ready = [...(policy.status?.conditions ?? [])].find(({ type }) => type === "Ready");
      const expected = { status, observedGeneration: policy.metadata.generation, ...(reason && { reason }) };
      assert.deepEqual(ready, { ...ready, ...expected });
    });
  }

  /**
   * The kubelet's Events about failed readiness and liveness probes of the present pods. Chance decides those that are
   * left out: a timeout or a failed startup probe on a busy machine, and the 503 that a new leader answers until it has
   * started its watches.
   */
  async failedProbes() {
    const pods = (await this.pods()).map(({ metadata }) => metadata.name);
    const events = await this.#cluster.list("events -n event-mirror --field-selector reason=Unhealthy");
    return events
      .filter(({ involvedObject }) => pods.includes(involvedObject.name))
      .map(({ message }) => String(message))
      .filter((text) => /^(Readiness|Liveness) probe/.test(text))
      .filter((text) => !/Client\.Timeout exceeded|^Readiness .* statuscode: 503/.test(text));
  }

  async #rolledOut({ image }: Release) {
    await this.#cluster.kubectl(`rollout status deployment/event-mirror -n event-mirror --timeout=${TIMEOUT_S}s`);
    await until(async () => {
      assert.deepEqual(
        (await this.pods()).map(({ spec }) => spec.containers[0].image),
        [image, image],
      );
    });
    await this.leader();
  }
}
