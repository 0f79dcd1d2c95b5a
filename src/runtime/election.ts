/**
 * Leader election. A lock has expired when it has not changed for a while by our own clock; the times written in it
 * are for people. There is no fencing: a request already sent can land after the lock is lost.
 */
import { sleep, type Clock } from "./clock.ts";
import { childController } from "./signals.ts";

export const LEASE_DURATION_MS = 15_000;
const RENEW_DEADLINE_MS = 10_000;
const RETRY_PERIOD_MS = 2000;

export interface LockState {
  /** Empty when the lock is free. */
  holder: string;
  /** Changes with every write. */
  version: string;
  durationMs: number;
}

export interface Lock {
  read(): Promise<LockState>;
  /** False when someone else has written since our last read or write. */
  write(holder: string): Promise<boolean>;
}

/** One spell as the leader. */
export interface Term {
  /** Aborts when the leader should wind down. */
  signal: AbortSignal;
  /** Ask before each write: a paused process wakes with its timers yet to fire. */
  isLeader: () => boolean;
}

export interface Election {
  lock: Lock;
  identity: string;
  clock: Clock;
  /** Told of every attempt on the lock, with the error if it failed. */
  onAttempt: (error?: unknown) => void;
}

/** Leads whenever it holds the lock, until `signal` aborts. The lock is released only after `lead` has ended. */
export async function campaign(
  election: Election,
  lead: (term: Term) => Promise<void>,
  signal: AbortSignal,
): Promise<void> {
  while (!signal.aborted) {
    const acquiredAt = await acquire(election, signal);
    if (acquiredAt !== undefined) await serve(election, lead, acquiredAt, signal);
  }
}

async function acquire(
  { lock, identity, clock, onAttempt }: Election,
  signal: AbortSignal,
): Promise<number | undefined> {
  let observed: { version: string; expiresAt: number } | undefined;
  while (!signal.aborted) {
    let waitMs = RETRY_PERIOD_MS * (1 - Math.random() / 5);
    try {
      const { holder, version, durationMs } = await lock.read();
      const now = clock.now();
      if (observed?.version !== version) observed = { version, expiresAt: now + durationMs };

      const free = holder === "" || holder === identity || now >= observed.expiresAt;
      const won = free && (await lock.write(identity));
      onAttempt();
      if (won) return now;
      if (!free) waitMs = Math.min(waitMs, observed.expiresAt - now);
    } catch (error) {
      onAttempt(error);
    }
    await sleep(clock, waitMs, signal);
  }
  return undefined;
}

async function serve(
  election: Election,
  lead: (term: Term) => Promise<void>,
  acquiredAt: number,
  signal: AbortSignal,
): Promise<void> {
  const { clock, identity, onAttempt } = election;
  const term = childController(signal);
  const ended = new AbortController();
  let leadsUntil = -Infinity;
  let cancelDeadline: (() => void) | undefined;

  const isLeader = (): boolean => clock.now() < leadsUntil;
  const leadUntil = (time: number): void => {
    leadsUntil = time;
    cancelDeadline?.();
    cancelDeadline = clock.after(time - clock.now(), () => {
      leadsUntil = -Infinity;
      term.abort();
    });
  };

  const keepRenewing = async (): Promise<void> => {
    for (;;) {
      await sleep(clock, RETRY_PERIOD_MS, ended.signal);
      if (ended.signal.aborted || !isLeader()) return;
      // From before the request: the others may start counting at any moment after that.
      const sentAt = clock.now();
      try {
        const renewed = await replaceOwn(election, identity);
        leadUntil(renewed && isLeader() ? sentAt + RENEW_DEADLINE_MS : -Infinity);
        onAttempt();
      } catch (error) {
        onAttempt(error);
      }
    }
  };

  leadUntil(acquiredAt + RENEW_DEADLINE_MS);
  const renewing = keepRenewing();
  try {
    await lead({ signal: term.signal, isLeader });
  } finally {
    ended.abort();
    await renewing;
    cancelDeadline?.();
    term.abort();
    if (isLeader()) await replaceOwn(election, "").catch(onAttempt);
  }
}

/** A conflict may be with our own earlier write, whose answer was lost. */
async function replaceOwn({ lock, identity }: Election, holder: string): Promise<boolean> {
  return (await lock.write(holder)) || ((await lock.read()).holder === identity && (await lock.write(holder)));
}
