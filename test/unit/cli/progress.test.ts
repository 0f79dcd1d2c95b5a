import assert from "node:assert/strict";
import { test } from "node:test";
import { withProgress } from "../../../src/cli/output/progress.ts";

test("the progress line is wiped when the work ends, and a list that is still running cannot draw it again", async (t) => {
  const [{ isTTY }, { env }] = [process.stderr, process];
  t.after(() => {
    process.stderr.isTTY = isTTY;
    process.env = env;
  });
  process.stderr.isTTY = true;
  process.env = { ...env, TERM: "xterm" };
  let nowMs = 0;
  t.mock.method(performance, "now", () => (nowMs += 1000));
  const write = t.mock.method(process.stderr, "write", () => true);

  const progress = await withProgress((report) => {
    report(() => "Reading nodes");
    return Promise.resolve(report);
  });
  progress(() => "Reading poddisruptionbudgets");
  assert.deepEqual(
    write.mock.calls.map((call) => call.arguments[0]),
    ["\r\x1b[KReading nodes", "\r\x1b[K"],
  );
});
