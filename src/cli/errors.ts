export const EXIT = { done: 0, failed: 1, usage: 2, held: 3 } as const;

/** The command line or an input file is wrong. The message says what to change. */
export class UsageError extends Error {
  override readonly name = "UsageError";
}
