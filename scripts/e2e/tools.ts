/** The programs that the end-to-end tests need. They are unpacked into the cache, and nothing is installed. */
import { mkdirSync, readdirSync } from "node:fs";
import path from "node:path";
import { cacheFolder, condaPrograms, installOnce } from "../lib/conda.ts";
import { output, scratchFolder } from "../lib/processes.ts";

/** Later kubelets are dropping cgroup v1 and containerd 1.x, which is the version that Debian 12 has. */
const KUBERNETES = ["kubernetes-server=1.34.3", "kubernetes-client=1.34.3", "etcd=3.4.16"];
const HELM = "kubernetes-helm=4.2.0";
const NODE = "nodejs=24.16.0";
const DEBIAN_PACKAGES = [
  ...["containerd", "runc", "containernetworking-plugins", "busybox-static"],
  ...["buildah", "libgpgme11", "libsubid4", "libassuan0", "libdevmapper1.02.1"],
];

export interface Programs {
  /** The folders with Kubernetes, etcd and Helm. */
  kubernetes: string[];
  /** The folder into which Debian's packages are unpacked. */
  debian: string;
  /** The conda prefix of the Node that goes into the images. */
  node: string;
}

export async function kubernetesPrograms(): Promise<string[]> {
  return [await condaPrograms(...KUBERNETES), await condaPrograms(HELM)];
}

async function debianPrograms(): Promise<string> {
  const folder = cacheFolder(`debian-12-${DEBIAN_PACKAGES.join("+")}`);
  await installOnce(folder, async () => {
    console.error(`Unpacking Debian's containerd and buildah into ${folder}...`);
    // apt gets package lists of its own, so that the machine's stay as they are.
    const cwd = scratchFolder();
    mkdirSync(path.join(cwd, "lists", "partial"), { recursive: true });
    const options = [`Dir::State::Lists=${cwd}/lists`, `Dir::Cache=${cwd}`, "APT::Sandbox::User=root"];
    const flags = ["-qq", ...options.flatMap((option) => ["-o", option])];
    await output("apt-get", [...flags, "update"], { cwd });
    await output("apt-get", [...flags, "download", ...DEBIAN_PACKAGES], { cwd });
    mkdirSync(folder, { recursive: true });
    for (const file of readdirSync(cwd).filter((it) => it.endsWith(".deb"))) {
      await output("dpkg", ["--extract", file, folder], { cwd });
    }
  });
  return folder;
}

export async function clusterPrograms(): Promise<Programs> {
  const [kubernetes, debian] = await Promise.all([kubernetesPrograms(), debianPrograms()]);
  return { kubernetes, debian, node: path.dirname(await condaPrograms(NODE)) };
}
