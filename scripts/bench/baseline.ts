/** An earlier build of the operator. The machine's speed drifts, so only a rate from the same run compares with ours. */
import { mkdirSync } from "node:fs";
import path from "node:path";
import { cacheFolder, installOnce, isInstalled, onPath } from "../lib/conda.ts";
import { output, run, scratchFolder } from "../lib/processes.ts";

const COMMIT = "0e272851a7e2192309313d499b37066b1a8ec81b";
export const BASELINE = COMMIT.slice(0, 7);

/** The command that runs it, built once from git's history. Nothing if the commit is not in this clone. */
export async function baselineCommand(): Promise<string[] | undefined> {
  const folder = cacheFolder(`build-${BASELINE}`);
  if (!isInstalled(folder) && !(await hasCommit())) {
    console.log(`  The commit ${BASELINE} is not in this clone, so its build is left out.`);
    return undefined;
  }

  await installOnce(folder, async () => {
    console.error(`Building ${BASELINE} in ${folder}...`);
    const archive = path.join(scratchFolder(), "source.tar");
    await output("git", ["archive", `--output=${archive}`, COMMIT]);
    mkdirSync(folder, { recursive: true });
    await output("tar", ["-xf", archive, "-C", folder]);
    await output("npm", ["ci", `--prefix=${folder}`, "--include=dev", "--ignore-scripts"]);
    await output("npm", ["run", "build", `--prefix=${folder}`]);
  });
  return [process.execPath, path.join(folder, "dist", "main.js")];
}

async function hasCommit(): Promise<boolean> {
  return onPath("git") !== undefined && (await run("git", ["cat-file", "-e", COMMIT])).code === 0;
}
