// Loaded into an operator with --import, this moves both of its clocks ahead by the milliseconds that a file holds, so
// that a benchmark can step through a day. Timers keep their real length.
import { readFileSync } from "node:fs";
import https from "node:https";

const file = new URL(import.meta.url).searchParams.get("file");

// The file is read at most once a millisecond. A step takes longer than that to reach the operator as an Event.
const realNow = Date.now;
let [readAt, offsetMs] = [0, 0];
function offset() {
  if (readAt !== realNow()) [readAt, offsetMs] = [realNow(), Number(readFileSync(file, "utf8"))];
  return offsetMs;
}

for (const clock of [Date, globalThis.performance]) {
  const now = clock.now.bind(clock);
  clock.now = () => now() + offset();
}

// The operator would otherwise correct its time of day by the API server's.
const { request } = https;
https.request = (...args) => request(...args).prependListener("response", ({ headers }) => delete headers.date);
