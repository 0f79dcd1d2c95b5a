/** The E2E_* variables, which name the cluster and the images under test. The user's own cluster is refused here. */
import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import path from "node:path";
import { parse } from "yaml";

export interface Settings {
  kubeconfig: string;
  image: string;
  /** The image of the earlier release. */
  oldImage?: string;
  busyboxImage: string;
  /** A shell command that does $ACTION, which is `stop` or `start`, to the kubelet of $NODE. */
  kubeletCommand?: string;
}

interface Kubeconfig {
  "current-context"?: string;
  contexts?: { name: string; context?: { cluster?: string } }[] | null;
  clusters?: { name: string; cluster?: { server?: string } }[] | null;
}

function readKubeconfig(file: string): Kubeconfig {
  return (parse(readFileSync(file, "utf8")) as Kubeconfig | null) ?? {};
}

/** The same for the usual spellings of one address. */
function addressOf(server: string): string {
  const { host, pathname } = new URL(server.includes("://") ? server : `https://${server}`);
  return host.replace(/^localhost\b/, "127.0.0.1") + pathname.replace(/\/+$/, "");
}

function currentServerIn(file: string): string {
  const config = readKubeconfig(file);
  const name = config.contexts?.find((it) => it.name === config["current-context"])?.context?.cluster;
  const server = config.clusters?.find((it) => it.name === name)?.cluster?.server;
  // kubectl would fall back on localhost:8080, or on the cluster that it runs in.
  if (!server) throw new Error(`E2E_KUBECONFIG is ${file}, which has no current context with a server.`);
  return server;
}

/** npm runs its scripts in the repository's root, and says in INIT_CWD where it was started. */
function asTyped(file: string): string {
  return path.resolve(process.env.INIT_CWD ?? "", file);
}

function refuseUsersCluster(server: string): void {
  const files = [...(process.env.KUBECONFIG ?? "").split(path.delimiter), path.join(homedir(), ".kube", "config")];
  for (const file of files
    .filter(Boolean)
    .map(asTyped)
    .filter((it) => existsSync(it))) {
    const servers = (readKubeconfig(file).clusters ?? []).flatMap(({ cluster }) => cluster?.server ?? []);
    if (!servers.filter(Boolean).map(addressOf).includes(addressOf(server))) continue;
    throw new Error(
      `E2E_KUBECONFIG names ${server}, which is also in your own ${file}. These tests drain nodes, so give them ` +
        "a disposable cluster with a file of its own, as `kind create cluster --kubeconfig FILE` makes.",
    );
  }
}

function variable(name: string): string | undefined {
  return process.env[name] === "" ? undefined : process.env[name];
}

export function readSettings(): Settings {
  const [file, image] = [variable("E2E_KUBECONFIG"), variable("E2E_IMAGE")];
  if (!file) throw new Error("E2E_KUBECONFIG names no file. These tests drain nodes, so they never use KUBECONFIG.");
  const kubeconfig = asTyped(file);
  if (!existsSync(kubeconfig)) throw new Error(`E2E_KUBECONFIG is ${kubeconfig}, which does not exist.`);
  refuseUsersCluster(currentServerIn(kubeconfig));
  if (!image) throw new Error("Set E2E_IMAGE to the REPOSITORY:TAG under which the cluster has this checkout's image.");
  return {
    kubeconfig,
    image,
    oldImage: variable("E2E_OLD_IMAGE"),
    busyboxImage: variable("E2E_BUSYBOX_IMAGE") ?? "docker.io/library/busybox:1.37",
    kubeletCommand: variable("E2E_KUBELET_COMMAND"),
  };
}
