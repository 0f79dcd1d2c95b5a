/** Keeps the process alive for the few steps that must not be cut in half, such as saving a single-use token. */

export const TERMINATION_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

const running = new Set<Promise<unknown>>();

/** Runs `work`, which must have its own timeout. A signal or `exitProcess` takes effect only after it has finished. */
export async function withoutInterruption<T>(work: () => Promise<T>): Promise<T> {
  let postponed: NodeJS.Signals | undefined;
  const onSignal = (signal: NodeJS.Signals): void => {
    // If there is another listener, the signal would not have ended the process, so there is nothing to postpone.
    if (process.listenerCount(signal) === 1) postponed = signal;
  };
  for (const signal of TERMINATION_SIGNALS) process.prependListener(signal, onSignal);
  const result = work();
  running.add(result);
  try {
    return await result;
  } finally {
    running.delete(result);
    for (const signal of TERMINATION_SIGNALS) process.off(signal, onSignal);
    if (postponed) process.kill(process.pid, postponed);
  }
}

/** `process.exit`, except that it waits for work that runs under `withoutInterruption`. */
export function exitProcess(code: typeof process.exitCode): void {
  if (running.size === 0) process.exit(code);
  void Promise.allSettled(running).then(() => process.exit(code));
}
