/** Starts a control plane and three real nodes in the sandbox, on a network that has no route out. */
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { appendFileSync, openSync, readdirSync, readFileSync, readlinkSync, writeFileSync } from "node:fs";
import path from "node:path";
import { eventually } from "../lib/eventually.ts";
import { exitCodeOf, output, start } from "../lib/processes.ts";
import { script, type Sandbox } from "./sandbox.ts";

const NODES = ["node-1", "node-2", "node-3"];
/** The address of the `kubernetes` Service. The API server listens on it, so that pods need no kube-proxy. */
const API_ADDRESS = "10.96.0.1";
const START_TIMEOUT_MS = 10 * 60_000;

export interface Cluster {
  /** The sandbox's environment, with the variables that name the cluster. */
  env: NodeJS.ProcessEnv;
  /** Runs the command that follows it on the cluster's network. */
  enter: string[];
}

/** Adds a user to the API server's token file, and returns the path of their kubeconfig. */
function addUser(folder: string, name: string, user: string, group: string): string {
  const [token, file] = [randomUUID(), path.join(folder, `${name}.kubeconfig`)];
  const cluster = { server: `https://${API_ADDRESS}`, "certificate-authority": `${folder}/certs/apiserver.crt` };
  const kubeconfig = {
    apiVersion: "v1",
    kind: "Config",
    clusters: [{ name: "e2e", cluster }],
    users: [{ name, user: { token } }],
    contexts: [{ name: "e2e", context: { cluster: "e2e", user: name } }],
    "current-context": "e2e",
  };
  appendFileSync(path.join(folder, "tokens.csv"), `${token},${user},${user},${group}\n`);
  writeFileSync(file, JSON.stringify(kubeconfig));
  return file;
}

function endsOfLogs(folder: string): string {
  const endOf = (file: string): string => readFileSync(path.join(folder, file), "utf8").slice(-1500);
  return readdirSync(folder)
    .map((file) => `--- ${file}\n${endOf(file)}`)
    .join("\n");
}

export async function startCluster({ command, env, folder }: Sandbox): Promise<Cluster> {
  console.log(`Starting a cluster of ${NODES.length} nodes...`);
  const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  writeFileSync(path.join(folder, "service-accounts.key"), privateKey.export({ type: "pkcs1", format: "pem" }));
  const kubeconfig = addUser(folder, "admin", "admin", "system:masters");
  for (const node of NODES) addUser(folder, node, `system:node:${node}`, "system:nodes");

  const log = openSync(path.join(folder, "logs", "control-plane"), "a");
  const args = ["--net", "--cgroup", script("control-plane.sh"), API_ADDRESS, ...NODES];
  const plane = start(command[0], args, { env, stdio: ["ignore", log, log] });
  const network = `/proc/${plane.pid ?? ""}/ns/net`;
  const kubectl = (...words: string[]): Promise<string> =>
    output("nsenter", [`--net=${network}`, "kubectl", `--kubeconfig=${kubeconfig}`, ...words], { env });
  const checkReady = async (): Promise<void> => {
    // Until then, the API server's address could be that of a cluster in which this machine runs.
    if (readlinkSync(network) === readlinkSync("/proc/self/ns/net")) throw new Error("It has no network of its own.");
    await kubectl("wait", "--timeout=0", "--for=condition=Ready", ...NODES.map((node) => `node/${node}`));
    await kubectl("get", "serviceaccount/default", "configmap/kube-root-ca.crt");
  };
  const failure = await Promise.race([
    eventually(checkReady, START_TIMEOUT_MS, 2000).catch(String),
    exitCodeOf(plane).then((code) => `It exited with ${code}.`),
  ]);
  if (failure) throw new Error(`The cluster did not start. ${failure}\n${endsOfLogs(path.join(folder, "logs"))}`);

  // node.sh reads that pipe.
  const kubeletCommand = 'echo "$ACTION" >"$RUN_FOLDER/$NODE/kubelet-actions"';
  return {
    env: { ...env, E2E_KUBECONFIG: kubeconfig, E2E_KUBELET_COMMAND: kubeletCommand },
    enter: ["nsenter", `--net=${network}`],
  };
}
