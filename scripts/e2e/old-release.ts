/** The earlier release from which the tests upgrade, as the repository's history has it. */
import path from "node:path";
import { output, run, scratchFolder } from "../lib/processes.ts";

export const OLD_COMMIT = "a1dac08";

/** Returns a scratch folder that holds the release's files. */
export async function checkOutOldRelease(): Promise<string> {
  const folder = scratchFolder();
  const archive = path.join(folder, "release.tar");
  const { code, stderr } = await run("git", ["archive", `--output=${archive}`, OLD_COMMIT]);
  if (code !== 0) throw new Error(`The upgrade needs commit ${OLD_COMMIT}. Try git fetch --unshallow. ${stderr}`);
  await output("tar", ["-xf", archive, "-C", folder]);
  return folder;
}
