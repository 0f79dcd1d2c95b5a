/**
 * `npm run e2e` builds the image, starts real kubelets, and runs test/e2e/ against them. With E2E_KUBECONFIG, it uses
 * that cluster instead. `npm run e2e -- upgrade` runs the files whose names hold a word, and `--keep` leaves our own
 * cluster running until Ctrl-C.
 */
import { readdirSync } from "node:fs";
import path from "node:path";
import { startCluster } from "./e2e/cluster.ts";
import { checkHost } from "./e2e/host.ts";
import { buildImages } from "./e2e/images.ts";
import { Sandbox } from "./e2e/sandbox.ts";
import { readSettings } from "./e2e/settings.ts";
import { clusterPrograms, kubernetesPrograms } from "./e2e/tools.ts";
import { exitCodeOf, runScript, start, untilInterrupted } from "./lib/processes.ts";
import { NODE_FLAGS } from "./lib/test-files.ts";

const TESTS = "test/e2e";

function chooseFiles(words: readonly string[]): string[] {
  const all = readdirSync(TESTS).filter((file) => file.endsWith(".e2e.ts"));
  const unknown = words.filter((word) => !all.some((file) => file.includes(word)));
  if (unknown.length > 0) throw new Error(`No file in ${TESTS} has ${unknown.join(" or ")} in its name.`);
  return all.filter((file) => words.length === 0 || words.some((word) => file.includes(word)));
}

/** One file at a time, because a cluster has room for only one installation. `prefix` is a command that runs Node. */
async function runTests(files: readonly string[], env: NodeJS.ProcessEnv, prefix: string[] = []): Promise<number> {
  const failed: string[] = [];
  for (const file of files) {
    const [command, ...args] = [...prefix, process.execPath, ...NODE_FLAGS, `${TESTS}/${file}`];
    console.log(`▶ ${TESTS}/${file}`);
    if ((await exitCodeOf(start(command, args, { env, stdio: ["ignore", 1, 2] }))) !== 0) failed.push(file);
  }
  if (failed.length > 0) console.log(`✖ Failed: ${failed.join(" ")}`);
  return failed.length > 0 ? 1 : 0;
}

await runScript(async () => {
  const args = process.argv.slice(2);
  const files = chooseFiles(args.filter((word) => word !== "--keep"));
  if (process.env.E2E_KUBECONFIG !== undefined) {
    // Each test file checks these too. Here a mistake is reported before anything is installed.
    readSettings();
    const PATH = [...(await kubernetesPrograms()), process.env.PATH].join(path.delimiter);
    return runTests(files, { ...process.env, PATH });
  }

  checkHost();
  const programs = await clusterPrograms();
  const sandbox = new Sandbox(programs);
  const images = await buildImages(sandbox);
  const { env, enter } = await startCluster(sandbox);
  const code = await runTests(files, { ...env, ...images }, [...enter, ...sandbox.command]);
  if (!args.includes("--keep")) return code;

  console.log(`The logs are in ${sandbox.folder}/logs. Ctrl-C removes the cluster. Until then, reach it with:`);
  const kubectl = path.join(programs.kubernetes[0] ?? "", "kubectl");
  console.log(`  ${enter.join(" ")} ${kubectl} --kubeconfig ${env.E2E_KUBECONFIG ?? ""} get pods -A`);
  return untilInterrupted();
});
