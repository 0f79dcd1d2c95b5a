/** `npm run bench` runs every scenario; `npm run bench -- rate delay` runs those. Leave the machine alone meanwhile. */
import { cpus } from "node:os";
import { busyNamespace } from "./bench/busy-namespace.ts";
import { day } from "./bench/day.ts";
import { Figures, ROUNDS } from "./bench/figures.ts";
import {
  hangingTenants,
  largeAnnotations,
  manyLabels,
  slowPattern,
  slowTenant,
  wideSource,
} from "./bench/isolation.ts";
import { holds, scale } from "./bench/holds.ts";
import { idleNodes } from "./bench/idle.ts";
import { largeCluster } from "./bench/large.ts";
import { flood, interruption, memory } from "./bench/load.ts";
import { narrow } from "./bench/narrow.ts";
import { cli, parsers, savedHolds } from "./bench/offline.ts";
import { recovery } from "./bench/recovery.ts";
import { restore } from "./bench/restore.ts";
import { Rig } from "./bench/rig.ts";
import { delay, growth, rate, requests } from "./bench/speed.ts";
import { stock } from "./bench/stock.ts";
import { teams } from "./bench/teams.ts";
import { kubernetesVersion } from "./lib/binaries.ts";
import { runScript } from "./lib/processes.ts";

type Scenario = (figures: Figures) => Promise<void>;

/** Each gets a control plane of its own, so that none pays for what another left behind. */
function onCluster(scenario: (rig: Rig, figures: Figures) => Promise<void>): Scenario {
  return (figures) => Rig.use((rig) => scenario(rig, figures));
}

const SCENARIOS: Record<string, Scenario> = {
  rate: onCluster(rate),
  delay: onCluster(delay),
  stock: onCluster(stock),
  requests: onCluster(requests),
  memory: onCluster(memory),
  growth: onCluster(growth),
  flood: onCluster(flood),
  interruption: onCluster(interruption),
  slow: onCluster(slowTenant),
  hang: onCluster(hangingTenants),
  labels: onCluster(manyLabels),
  annotations: onCluster(largeAnnotations),
  pattern: onCluster(slowPattern),
  wide: onCluster(wideSource),
  teams: onCluster(teams),
  large: onCluster(largeCluster),
  busy: onCluster(busyNamespace),
  idle: onCluster(idleNodes),
  narrow: onCluster(narrow),
  recovery: onCluster(recovery),
  restore,
  day,
  cli,
  saved: savedHolds,
  parsers,
  // Last, since their cluster stays up.
  holds,
  scale,
};

await runScript(async () => {
  const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(SCENARIOS);
  const unknown = names.find((name) => !(name in SCENARIOS));
  if (unknown) throw new Error(`There is no scenario ${unknown}. There are: ${Object.keys(SCENARIOS).join(", ")}.`);

  console.log(
    `Node ${process.versions.node}, Kubernetes ${kubernetesVersion()}, ${cpus().length} cores of ${cpus()[0]?.model ?? "?"}.`,
  );
  console.log(`Medians of ${ROUNDS} rounds, with the lowest and the highest.`);
  for (const name of names) {
    console.log(`\n${name}`);
    const figures = new Figures();
    await SCENARIOS[name]?.(figures);
    figures.print();
  }
  return 0;
});
