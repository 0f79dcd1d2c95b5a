import assert from "node:assert/strict";
import { test } from "node:test";
import type { Notice } from "../../../src/api/notice.ts";
import { Outbox } from "../../../src/hold/outbox.ts";
import { FakeClock } from "../../support/clock.ts";

const policy = {};
const notice = (text: string, identity = "holding") => ({ policy, wording: { text, identity }, seen: {} }) as Notice;

function start() {
  const [clock, calls, state] = [new FakeClock(), [] as string[], { isWaiting: false, hasRoom: true }];
  const outbox = new Outbox(
    {
      submit: ({ wording }) => state.hasRoom && calls.push(wording.text) > 0,
      withdraw: ({ wording }) => state.isWaiting && calls.push(`not ${wording.text}`) > 0,
    },
    clock,
  );
  return { clock, calls, state, sync: (wanted?: Notice) => outbox.sync(new Map(wanted ? [["key", wanted]] : [])) };
}

test("a notice that seems unwritten is offered again only after ten minutes, so a full store starts no loop", async () => {
  const { clock, calls, sync } = start();
  for (const wanted of [notice("a"), notice("a"), undefined, notice("a")]) assert.equal(sync(wanted), 600_000);
  await clock.advance(600_000);
  sync(notice("a"));
  assert.deepEqual(calls, ["a", "a"]);
});

test("an end that still waits is taken back when the hold returns, and is offered anew when it goes", () => {
  const { calls, state, sync } = start();
  state.isWaiting = true;
  for (const wanted of [notice("end", "ended"), undefined, notice("end", "ended")]) sync(wanted);
  assert.deepEqual(calls, ["end", "not end", "end"]);
});

test("a notice that finds no room is offered again soon", () => {
  const { calls, state, sync } = start();
  state.hasRoom = false;
  assert.equal(sync(notice("a")), 2000);
  state.hasRoom = true;
  sync(notice("a"));
  assert.deepEqual(calls, ["a"]);
});
