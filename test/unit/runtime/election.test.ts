import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { sleep } from "../../../src/runtime/clock.ts";
import { campaign, type Term } from "../../../src/runtime/election.ts";
import { FakeClock } from "../../support/clock.ts";

/** The timing of the election, on a lock in memory. test/cluster/failover.test.ts has it on a real Lease. */
function election() {
  const clock = new FakeClock();
  const record = { holder: "", version: 0 };

  const join = (identity: string, windDownMs = 0) => {
    const replica = { stop: new AbortController(), terms: [] as Term[], cutOff: false, loseAnswer: false };
    let seen = -1;
    const lock = {
      read() {
        if (replica.cutOff) return Promise.reject(new Error("cut off"));
        seen = record.version;
        return Promise.resolve({ holder: record.holder, version: String(seen), durationMs: 15_000 });
      },
      write(holder: string) {
        if (replica.cutOff) return Promise.reject(new Error("cut off"));
        if (seen !== record.version) return Promise.resolve(false);
        Object.assign(record, { holder, version: seen + 1 });
        if (replica.loseAnswer) return Promise.reject(new Error("lost"));
        seen++;
        return Promise.resolve(true);
      },
    };
    const lead = async (term: Term) => {
      replica.terms.push(term);
      await once(term.signal, "abort");
      await sleep(clock, windDownMs, new AbortController().signal);
    };
    void campaign({ lock, identity, clock, onAttempt: () => undefined }, lead, replica.stop.signal);
    return replica;
  };
  return { clock, record, join };
}

test("a leader that renews keeps the lock", async () => {
  const { clock, join } = election();
  const [a, b] = [join("a"), join("b")];
  await clock.advance(120_000);
  assert.deepEqual([a.terms.length, a.terms[0]?.isLeader(), b.terms.length], [1, true, 0]);
});

test("a leader that cannot renew stops at 10 s, and the other starts no sooner than 15 s", async () => {
  const { clock, join } = election();
  const [a, b] = [join("a"), join("b")];
  await clock.advance(4000);
  a.cutOff = true;

  await clock.advance(9999);
  assert.equal(a.terms[0]?.isLeader(), true);
  await clock.advance(1);
  assert.deepEqual([a.terms[0]?.isLeader(), a.terms[0]?.signal.aborted], [false, true]);
  await clock.advance(4999);
  assert.equal(b.terms.length, 0);
  await clock.advance(2001);
  assert.equal(b.terms.length, 1);
});

test("a paused leader knows that it has lost before any timer fires", async () => {
  const { clock, join } = election();
  const a = join("a");
  await clock.advance(100);
  clock.skip(20_000);
  assert.equal(a.terms[0]?.isLeader(), false);
});

test("the lock is renewed while the leader winds down, and released only then", async () => {
  const { clock, record, join } = election();
  const [a, b] = [join("a", 20_000), join("b")];
  await clock.advance(100);
  a.stop.abort();
  await clock.advance(19_999);
  assert.equal(record.holder, "a");
  await clock.advance(2001);
  assert.deepEqual([record.holder, b.terms.length], ["b", 1]);
});

test("a renewal whose answer is lost does not end the term, and a lock that was taken does", async () => {
  const { clock, record, join } = election();
  const a = join("a");
  await clock.advance(100);
  a.loseAnswer = true;
  await clock.advance(2000);
  a.loseAnswer = false;
  await clock.advance(30_000);
  assert.deepEqual([a.terms.length, a.terms[0]?.isLeader()], [1, true]);

  Object.assign(record, { holder: "other", version: record.version + 1 });
  await clock.advance(2000);
  assert.deepEqual([a.terms[0]?.signal.aborted, record.holder], [true, "other"]);
});
