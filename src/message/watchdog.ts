/** Only V8's watchdog can end a computation under way. It costs a thread, so work that cannot be slow goes without. */
import { Script } from "node:vm";

/** Work that is far short of any of our limits, in steps of the RE2 matcher. */
export const CERTAINLY_QUICK = 2_000_000;

const CALL = new Script("work()");
const sandbox: { work?: () => unknown } = {};

/** Undefined if `work` was stopped, which it cannot catch or clean up after. */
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
