/** Loaded before every test file. */
// As in src/main.ts, so that unit tests parse in the same way as the program.
import "zod/compile";
import assert from "node:assert/strict";

// The API server, kubectl and Helm start with a third less CPU when they collect garbage this seldom.
process.env.GOGC ??= "600";
process.env.GOMEMLIMIT ??= "800MiB";
// No test's data has to outlast the machine.
process.env.ETCD_UNSAFE_NO_FSYNC ??= "true";

/**
 * Given no message, `assert.ok` quotes its own call by parsing the source file. Under tsx it has the wrong position, and
 * the search blocks the process for many seconds.
 */
function ok(value: unknown, message: string | Error = "expected a truthy value") {
  if (value) return;
  throw message instanceof Error ? message : new assert.AssertionError({ message, stackStartFn: ok });
}

Object.assign(assert, { ok });
