import assert from "node:assert/strict";
import { test } from "node:test";
import { ClusterTime } from "../../../src/runtime/cluster-time.ts";

const START = Date.parse("2026-01-05T10:00:00Z");

/** A machine whose clock is `skewMs` ahead of the API server's. */
function aMachine(skewMs: number) {
  const machine = { skewMs, elapsedMs: 0 };
  const time = new ClusterTime(
    () => START + machine.elapsedMs + machine.skewMs,
    () => machine.elapsedMs,
  );
  return Object.assign(machine, {
    time,
    errorMs: () => time.now() - (START + machine.elapsedMs),
    /** A request that takes `thereMs` until the server writes the header, and `backMs` from then on. */
    request(thereMs = 5, backMs = 5) {
      const header = new Date(START + machine.elapsedMs + thereMs).toUTCString();
      machine.elapsedMs += thereMs + backMs;
      time.observe(header, thereMs + backMs);
    },
  });
}

test("a clock within 10 s of the API server's is used as it is, however slow the responses are", () => {
  for (const skewMs of [0, 9900, -9900]) {
    const machine = aMachine(skewMs);
    for (const slowMs of [0, 333, 999, 25_000]) {
      machine.request(slowMs, 0);
      machine.request(0, slowMs);
      assert.equal(machine.errorMs(), skewMs);
    }
  }
});

test("a wrong clock is corrected by the first response, and later responses do not move it", () => {
  for (const skewMs of [600_000, -600_000, 11_500, -11_500]) {
    const machine = aMachine(skewMs);
    machine.request();
    const errorMs = machine.errorMs();
    assert.ok(Math.abs(errorMs) <= 1000, `${errorMs} ms off`);
    for (const slowMs of [0, 333, 999, 25_000, 100, 700]) {
      machine.request(slowMs, 0);
      machine.request(0, slowMs);
      assert.equal(machine.errorMs(), errorMs);
    }
  }
});

test("when the machine's clock is set right, the time does not jump, and that clock is used again", () => {
  const machine = aMachine(600_000);
  machine.request();
  machine.skewMs = 2000;
  assert.ok(Math.abs(machine.errorMs()) <= 1000);
  machine.request();
  assert.equal(machine.errorMs(), 2000);
});

test("a missing or unreadable Date header changes nothing", () => {
  const machine = aMachine(600_000);
  for (const header of [undefined, "", "soon"]) machine.time.observe(header, 5);
  assert.equal(machine.errorMs(), 600_000);
});
