import { setFlagsFromString } from "node:v8";

/** How much the old generation may grow between collections. By default it may grow fourfold. */
const GROWTH_PERCENT = 10;
const FILLING_GROWTH_PERCENT = 20;

/**
 * Tunes V8's garbage collector for a small container. By default V8 sizes its heap for the whole machine. The flags are
 * set here and not on the command line, so that they apply however the program is started.
 */
export function keepHeapSmall(): void {
  // During a backlog the young generation would grow to 48 MiB or more, and never shrink. This freezes it at its size
  // after module loading. Freezing it earlier saves another 10 MiB, but a backlog then takes 10% more CPU.
  setFlagsFromString("--semi-space-growth-factor=1");
  setGrowth(GROWTH_PERCENT);
  // A small young generation is collected often, and waking helper threads each time costs more than it saves.
  setFlagsFromString("--no-parallel-scavenge");
  // Node 24 does not collect the young generation while it marks the old one, so one metrics scrape could add 40 MiB.
  if (process.versions.node.startsWith("24.")) setFlagsFromString("--no-separate-gc-phases");
}

/**
 * Collects less often while a large cache is first filled, since full collections would take a third of that CPU time.
 * Even rarer collections would raise the peak, because the memory of each page's buffer is not returned to the system.
 */
export function letHeapGrowUntil(filled: Promise<unknown>): void {
  setGrowth(FILLING_GROWTH_PERCENT);
  void filled.then(() => {
    setGrowth(GROWTH_PERCENT);
  });
}

function setGrowth(percent: number): void {
  setFlagsFromString(`--heap-growing-percent=${percent}`);
}
