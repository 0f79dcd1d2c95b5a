/**
 * Runs test files side by side, and prints each one's report as it ends. `node --test` would start them in the order of
 * their names, and hold back every report behind the slowest.
 */
import { stripVTControlCharacters } from "node:util";
import { run } from "./processes.ts";

export const NODE_FLAGS = ["--import=tsx", "--import=./test/support/setup.ts", "--test-reporter=spec"];
const TOTAL = /^ℹ (tests|suites|pass|fail|cancelled|skipped|todo|duration_ms) ([\d.]+)\n/gm;

/** Starts them in this order, and returns whether all passed. */
export async function runTestFiles(
  files: readonly string[],
  flags: readonly string[],
  atOnce: number,
): Promise<boolean> {
  const startedAt = performance.now();
  const [totals, failures] = [new Map<string, number>(), new Map<string, string>()];
  const queue = files.values();
  const work = async (): Promise<void> => {
    for (const file of queue) {
      const fileStartedAt = performance.now();
      const { code, stdout, stderr } = await run(process.execPath, [...NODE_FLAGS, ...flags, file]);
      const output = stripVTControlCharacters(stdout);
      for (const [, name = "", count] of output.matchAll(TOTAL))
        totals.set(name, (totals.get(name) ?? 0) + Number(count));
      const [report, details] = output.replace(TOTAL, "").split("\n✖ failing tests:\n");
      console.log(`▶ ${file} (${Math.round((performance.now() - fileStartedAt) / 1000)} s)\n${report}${stderr}`);
      if (code !== 0 || details) failures.set(file, details ?? `It ended with code ${code}.\n${stderr}`);
    }
  };
  await Promise.all(Array.from({ length: atOnce }, work));

  for (const [file, details] of failures) console.log(`✖ ${file}\n${details}`);
  totals.set("duration_ms", Math.round(performance.now() - startedAt));
  for (const [name, count] of totals) console.log(`ℹ ${name} ${count}`);
  if (failures.size > 0) console.log(`✖ Failed: ${[...failures.keys()].join(" ")}`);
  return failures.size === 0;
}
