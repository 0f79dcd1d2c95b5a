import { LRUCache } from "lru-cache";
import { destination, pino, stdTimeFunctions, type Logger } from "pino";

export type { Logger };

export function createLogger(level: string): Logger {
  const options = {
    level,
    base: undefined,
    timestamp: stdTimeFunctions.isoTime,
    formatters: { level: (label: string): object => ({ level: label }) },
  };
  return pino(options, destination({ fd: 1, sync: true }));
}

/** An error's message on one line. Never log the error itself: its properties can include a request with a token. */
export function messageOf(error: unknown): string {
  return (error instanceof Error ? error.message : String(error)).replace(/\s+/g, " ");
}

const QUIET_MS = 5 * 60_000;

/** Logs each kind of warning at most once in five minutes, with a count of repeats. Repeats go to the debug level. */
export class Warnings {
  readonly #log: Logger;
  readonly #recent = new LRUCache<string, { at: number; repeats: number }>({ max: 1024 });

  constructor(log: Logger) {
    this.#log = log;
  }

  warn(kind: string, fields: object, message: string): void {
    const recent = this.#recent.get(kind);
    if (recent && performance.now() - recent.at < QUIET_MS) {
      recent.repeats++;
      this.#log.debug(fields, message);
      return;
    }
    this.#recent.set(kind, { at: performance.now(), repeats: 0 });
    this.#log.warn({ ...fields, repeats: recent?.repeats }, message);
  }
}
