/**
 * One run's folder and cgroups, which are all that it adds to the machine besides the cache. They are removed when this
 * process ends. After a SIGKILL the kernel still ends the sandbox's processes, and the next run removes the rest.
 */
import { spawnSync } from "node:child_process";
import { mkdirSync, readdirSync } from "node:fs";
import path from "node:path";
import { cacheFolder } from "../lib/conda.ts";
import { ROOT } from "../lib/processes.ts";
import type { Programs } from "./tools.ts";

/** Each run's folder is named after its process id. */
const RUNS = cacheFolder("e2e-runs");

export function script(name: string): string {
  return path.join(ROOT, "scripts", "e2e", name);
}

function isAnotherLiveRun(pid: number): boolean {
  try {
    return pid !== process.pid && process.kill(pid, 0);
  } catch {
    return false;
  }
}

/** It is synchronous, because it runs while this process exits. */
function remove(folder: string): boolean {
  return spawnSync(script("clean-up.sh"), [folder], { stdio: ["ignore", 2, 2] }).status === 0;
}

export class Sandbox {
  readonly folder = path.join(RUNS, String(process.pid));
  /** Runs the command that follows it in the sandbox. */
  readonly command = [script("sandbox.sh")] as const;
  /** It has nothing of the user's, so that no program finds their cluster or writes to their home. */
  readonly env: NodeJS.ProcessEnv;

  constructor({ kubernetes, debian, node }: Programs) {
    mkdirSync(RUNS, { recursive: true });
    for (const pid of readdirSync(RUNS).filter((it) => !isAnotherLiveRun(Number(it)))) {
      console.error(`Removing what run ${pid} left when it was killed...`);
      if (!remove(path.join(RUNS, pid))) throw new Error(`Cannot clean up after ${path.join(RUNS, pid)}.`);
    }

    process.on("exit", () => {
      if (!remove(this.folder)) process.exitCode = 1;
    });
    mkdirSync(this.folder, { mode: 0o700 });
    for (const name of ["home", "images", "logs", "tmp"]) mkdirSync(path.join(this.folder, name));
    const folders = [...kubernetes, `${debian}/usr/bin`, `${debian}/usr/sbin`, process.env.PATH, "/usr/sbin"];
    this.env = {
      PATH: folders.join(path.delimiter),
      HOME: path.join(this.folder, "home"),
      TMPDIR: path.join(this.folder, "tmp"),
      RUN_FOLDER: this.folder,
      DEBIAN_ROOT: debian,
      NODE_PREFIX: node,
    };
  }
}
