/** The cluster in E2E_KUBECONFIG. The tests reach it only through this class, by the programs that a user would run. */
import assert from "node:assert/strict";
import path from "node:path";
import { readSettings } from "../../../scripts/e2e/settings.ts";
import { eventually } from "../../../scripts/lib/eventually.ts";
import { output, ROOT, scratchFolder } from "../../../scripts/lib/processes.ts";

/** It is there to end a failure. The longest wait is the two minutes after which a shutdown counts as slow. */
export const TIMEOUT_S = 420;
/** The label of the tests' namespaces, and the taint that keeps the operator off the nodes that they drain. */
export const MARK = "e2e.eventmirror.dev/tests";

export function until<T>(check: () => Promise<T>) {
  return eventually(check, TIMEOUT_S * 1000, 2000);
}

export class Cluster {
  readonly settings = readSettings();
  /** kubectl and Helm also take a server from other variables and from the home folder, so they get none of those. */
  readonly #env = { PATH: process.env.PATH, HOME: scratchFolder(), KUBECONFIG: this.settings.kubeconfig };

  shell(command: string, cwd = ROOT) {
    return output("sh", ["-ec", command], { env: this.#env, cwd });
  }

  kubectl(command: string | string[], input?: object) {
    const args = typeof command === "string" ? command.split(" ") : command;
    return output("kubectl", args, { env: this.#env, input: JSON.stringify(input) });
  }

  async get(what: string) {
    return JSON.parse(await this.kubectl(`get ${what} -o json`));
  }

  async list(what: string) {
    return [...(await this.get(what)).items];
  }

  apply(...items: object[]) {
    return this.kubectl("apply -f -", { apiVersion: "v1", kind: "List", items });
  }

  async holds(flags: string) {
    const args = [path.join(ROOT, "dist/main.js"), "holds", ...flags.split(" "), "-o", "json"];
    return [...JSON.parse(await output(process.execPath, args, { env: this.#env }))];
  }

  /** The command is the user's, and may need their environment to reach a node. */
  async kubelet(action: "stop" | "start", node: string) {
    const env = { ...process.env, KUBECONFIG: this.settings.kubeconfig, ACTION: action, NODE: node };
    await output("sh", ["-ec", this.settings.kubeletCommand ?? "false"], { env });
  }

  /**
   * Clears what an earlier run left, and gives three nodes their parts. The operator and every replacement pod run on
   * `home`. The tests drain `drained`, and stop the kubelet of `stopped`.
   */
  async prepareNodes() {
    const workers = await this.list("nodes -l !node-role.kubernetes.io/control-plane");
    const [home, ...others]: string[] = workers.map(({ metadata }) => metadata.name).sort();
    const [drained, stopped] = others;
    assert.ok(home && drained && stopped, "The tests need three nodes besides the control plane.");
    await this.#removeTenants();
    await this.kubectl(["uncordon", home, ...others]);
    await this.kubectl(["taint", "--overwrite", "node", ...others, `${MARK}:NoSchedule`]);
    return { home, drained, stopped };
  }

  /** Their pods are deleted by force, because some never stop by themselves. */
  async #removeTenants() {
    await this.kubectl(`delete namespace -l ${MARK} --wait=false`);
    await until(async () => {
      const names = (await this.list(`namespaces -l ${MARK}`)).map(({ metadata }) => metadata.name);
      await Promise.all(names.map((name) => this.kubectl(`delete pods --all --force -n ${name}`)));
      assert.deepEqual(names, []);
    });
  }
}
