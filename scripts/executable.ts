/**
 * Builds release/kubectl-event_mirror as a single executable application: a copy of the Node that runs this script,
 * with the bundled program injected into it. It is therefore for this operating system and processor only.
 */
import { chmodSync, copyFileSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import { build, type Metafile } from "esbuild";
import { bundleOptions } from "./build.js";
import { output, ROOT, runScript, scratchFolder } from "./lib/processes.ts";
import { sharedNodeParts } from "./lib/shared-node.ts";

const RELEASE = path.join(ROOT, "release");
const PROGRAM = process.platform === "win32" ? "kubectl-event_mirror.exe" : "kubectl-event_mirror";
const POSTJECT = path.join(ROOT, "node_modules", "postject", "dist", "cli.js");
/** A string in Node's binary, which postject changes to tell Node that it has a program to run. */
const FUSE = "NODE_SEA_FUSE_fce680ab2cc467b6e072b8b5df1996b2";

/** Turns main.cjs in this folder into an executable beside it. */
async function inject(cwd: string): Promise<void> {
  const config = { main: "main.cjs", output: "main.blob", disableExperimentalSEAWarning: true };
  writeFileSync(path.join(cwd, "sea.json"), JSON.stringify(config));
  await output(process.execPath, ["--experimental-sea-config", "sea.json"], { cwd });

  copyFileSync(process.execPath, path.join(cwd, PROGRAM));
  chmodSync(path.join(cwd, PROGRAM), 0o755);
  // macOS kills a program whose signature does not match it, so Node's is replaced with an ad hoc one.
  const isMac = process.platform === "darwin";
  if (isMac) await output("codesign", ["--remove-signature", PROGRAM], { cwd });
  const flags = ["--sentinel-fuse", FUSE, "--macho-segment-name", "NODE_SEA"];
  await output(process.execPath, [POSTJECT, PROGRAM, "NODE_SEA_BLOB", config.output, ...flags], { cwd });
  if (isMac) await output("codesign", ["--sign", "-", PROGRAM], { cwd });
}

/** The licences of Node and of the bundled packages, which must accompany a copy of their code. */
function notices({ inputs }: Metafile): string {
  const packages = new Set(
    Object.keys(inputs).flatMap((file) => /^[^:]*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(file) ?? []),
  );
  const ofPackages = [...packages].sort().map((relative) => {
    const folder = path.join(ROOT, relative);
    const read = (file: string): string => readFileSync(path.join(folder, file), "utf8");
    const { name, version, license } = JSON.parse(read("package.json")) as Record<string, string>;
    const files = readdirSync(folder).filter((file) => /^(licen[cs]e|notice)/i.test(file));
    return [[name, version, license].join(" "), ...files.map(read)].join("\n\n");
  });

  // The official downloads have the file beside node.exe, or above bin/node.
  const ofNode = ["LICENSE", "../LICENSE"]
    .map((file) => path.join(path.dirname(process.execPath), file))
    .filter((file) => existsSync(file))
    .map((file) => readFileSync(file, "utf8"));
  const heading = `Node.js ${process.version}: https://github.com/nodejs/node/blob/${process.version}/LICENSE`;
  return [[heading, ...ofNode].join("\n\n"), ...ofPackages].join(`\n\n${"=".repeat(80)}\n`);
}

await runScript(async () => {
  const shared = sharedNodeParts();
  if (shared.length > 0) {
    throw new Error(
      `${process.execPath} loads shared libraries (${shared.join(", ")}), so a copy of it would not run by itself. ` +
        "Build with a Node from nodejs.org.",
    );
  }

  const work = scratchFolder();
  const outfile = path.join(work, "main.cjs");
  const { metafile } = await build({ ...bundleOptions, format: "cjs", outfile, metafile: true });
  await inject(work);

  mkdirSync(RELEASE, { recursive: true });
  copyFileSync(path.join(work, PROGRAM), path.join(RELEASE, PROGRAM));
  writeFileSync(path.join(RELEASE, "THIRD-PARTY-NOTICES.txt"), notices(metafile));
  const version = (await output(path.join(RELEASE, PROGRAM), ["version"])).trim();
  console.log(`Built release/${PROGRAM} ${version}, for ${process.platform} on ${process.arch}.`);
  return 0;
});
