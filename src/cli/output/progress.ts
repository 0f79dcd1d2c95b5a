const QUIET_MS = 500;
const EVERY_MS = 100;
const CLEAR_LINE = "\r\x1b[K";

/** Reports progress. `describe` is called only when the line is about to be redrawn. */
export type Progress = (describe: () => string) => void;

/** Shows progress on one line of standard error, if that is a terminal and the work is long, and then wipes it. */
export async function withProgress<T>(work: (progress: Progress) => Promise<T>): Promise<T> {
  const { stderr } = process;
  if (!stderr.isTTY || process.env.TERM === "dumb") return work(() => undefined);

  // Compare times instead of using a timer, because parsing a file can block the event loop.
  const firstDueAt = performance.now() + QUIET_MS;
  let dueAt = firstDueAt;
  try {
    return await work((describe) => {
      if (performance.now() < dueAt) return;
      dueAt = performance.now() + EVERY_MS;
      stderr.write(CLEAR_LINE + describe().slice(0, (stderr.columns || 80) - 1));
    });
  } finally {
    if (dueAt !== firstDueAt) stderr.write(CLEAR_LINE);
    // A list whose result was not needed may still be running, and must not draw over the answer.
    dueAt = Infinity;
  }
}
