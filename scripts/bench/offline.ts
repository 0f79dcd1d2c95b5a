/** What needs no cluster: the command line, and the parsers on hostile text. */
import { statSync, writeFileSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import path from "node:path";
import { eventSchema, toSource } from "../../src/api/source.ts";
import { compilePolicy, parseSpec } from "../../src/policy/compile.ts";
import { decide } from "../../src/mirror/decide.ts";
import { anEvent, aPod, blockedBy } from "../lib/objects.ts";
import { MAIN } from "../lib/operator.ts";
import { exitCodeOf, run, scratchFolder, start } from "../lib/processes.ts";
import { median, ROUNDS, type Figures } from "./figures.ts";
import { savedCluster } from "./saved-cluster.ts";

async function nodeMs(...args: string[]): Promise<number> {
  const startedAt = performance.now();
  const code = await exitCodeOf(start(process.execPath, args, { stdio: "ignore" }));
  if (code !== 0) throw new Error(`node ${args.join(" ")} exited with ${code}`);
  return performance.now() - startedAt;
}

export async function cli(figures: Figures): Promise<void> {
  const files = [5000, 50_000].map((count) => {
    const items = Array.from({ length: count }, (_, at) =>
      anEvent(blockedBy(aPod(`team-${at % 100}`, `worker-${at}`))),
    );
    const file = path.join(scratchFolder(), "events.json");
    writeFileSync(file, JSON.stringify({ apiVersion: "v1", kind: "List", items }, null, 4));
    return { count, file };
  });

  for (let round = 0; round < ROUNDS; round++) {
    const [bare, help]: [number[], number[]] = [[], []];
    for (let n = 0; n < 10; n++) {
      bare.push(await nodeMs("-e", ""));
      help.push(await nodeMs(MAIN, "--help"));
    }
    figures.add("--help, in starts of a bare node", median(help) / median(bare));
    for (const { count, file } of files) {
      figures.add(
        `explain on ${count.toLocaleString("en")} saved Events: seconds`,
        (await nodeMs(MAIN, "explain", "-f", file, "-o", "json")) / 1000,
      );
    }
  }
}

/** Makes a process print its peak resident memory, in KiB, as the last line of its standard error. */
const PRINT_PEAK = 'data:text/javascript,process.on("exit", () => console.error(process.resourceUsage().maxRSS))';

export async function savedHolds(figures: Figures): Promise<void> {
  const file = path.join(scratchFolder(), "cluster.json");
  await writeFile(file, savedCluster(40_000));
  const what = `holds on 40,000 saved pods (${statSync(file).size >> 20} MiB)`;
  for (let round = 0; round < ROUNDS; round++) {
    const startedAt = performance.now();
    const args = ["--import", PRINT_PEAK, MAIN, "holds", "--exit-code", "-f", file];
    const { code, stderr } = await run(process.execPath, args);
    if (code !== 3) throw new Error(`holds found no holder, or failed: ${stderr}`);
    figures.add(`${what}: seconds`, (performance.now() - startedAt) / 1000);
    figures.add(`${what}: peak MiB`, Number(stderr.trimEnd().split("\n").at(-1)) / 1024);
  }
}

/** Each is repeated to fill a message. Most begin a wording and never finish it. */
const HOSTILE = [
  ...[
    "a",
    "a/",
    "a-",
    "a.",
    " ",
    "\n",
    '"',
    "pod ",
    "pod a/",
    "pods a/b, ",
    "pod a/b ",
    "a/b ",
    "a/b c/d ",
    "a/b => ",
    "a/b,",
    "node ",
  ],
  ...[
    "cannot delete ",
    "cannot delete x: a/b, ",
    'error when evicting pods/"a',
    'error when evicting pod "a" ',
    "failed to evict pod a/b ",
  ],
  ...[
    "job for a/b",
    "pods to reschedule: a,",
    " and 1",
    `pod a/${"b.".repeat(140)} `,
    `${"a".repeat(60)}/${"b".repeat(290)} `,
    "victim a in ",
    "-",
    "pods a b c d e f ",
    "pods a/b (",
    "pods a/b (1), ",
  ],
];

export function parsers(figures: Figures): Promise<void> {
  const spec = parseSpec({ find: { patterns: [{ regex: "victim (?P<name>\\S+) of (?P<namespace>\\S+)" }] } });
  const policy = spec.ok ? compilePolicy("bench", spec.value) : spec;
  if (!policy.ok || policy.value.type !== "mirror") throw new Error("The benchmark's policy is not valid");
  const compiled = policy.value;

  const timeMs = (unit: string, kib: number): number => {
    // Targets grow with the text, and `related` repeats part of it.
    const targets = Array.from({ length: 3 * kib }, (_, at) => `pod n${at}/p `).join("");
    const lead = `Not all pods would schedule, x/y => ${targets}job `;
    const message = lead + unit.repeat(Math.floor((kib * 1024 - lead.length) / unit.length));
    const related = { kind: "Pod", namespace: "a", name: "a".repeat(kib * 256) };
    const source = toSource(eventSchema.parse(anEvent(message, { related })), Date.now());
    const startedAt = performance.now();
    decide(source, compiled, { isNamespace: () => true });
    return performance.now() - startedAt;
  };
  for (let round = 0; round < ROUNDS; round++) {
    for (const kib of [16, 64, 256]) {
      const worst = Math.max(...HOSTILE.map((unit) => Math.min(timeMs(unit, kib), timeMs(unit, kib))));
      figures.add(`Milliseconds for the slowest of ${HOSTILE.length} hostile messages of ${kib} KiB`, worst);
    }
  }
  return Promise.resolve();
}
