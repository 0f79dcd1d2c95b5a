/**
 * A timeout for synchronous work, such as a user's pattern. Only `node:vm` can interrupt running JavaScript. It starts
 * a thread for each call, so callers skip it for work that is certain to be quick.
 */
import { Script } from "node:vm";

/** Work of fewer steps of the RE2 matcher than this finishes well within every timeout, and needs no watchdog. */
export const CERTAINLY_QUICK = 2_000_000;

const CALL = new Script("work()");
const sandbox: { work?: () => unknown } = {};

/** Returns undefined on a timeout. `work` is then terminated without running its `catch` or `finally` blocks. */
export function withinMs<T>(timeout: number, work: () => T): T | undefined {
  try {
    return CALL.runInNewContext(Object.assign(sandbox, { work }), { timeout }) as T;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ERR_SCRIPT_EXECUTION_TIMEOUT") return undefined;
    throw error;
  } finally {
    sandbox.work = undefined;
  }
}
