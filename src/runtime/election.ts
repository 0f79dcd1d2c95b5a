/**
 * Leader election, as in client-go. A lock has expired once it has not changed for its duration, measured on our own
 * clock, so the timestamps in the Lease are only informational. There is no fencing: a request that was already sent
 * can still land after the lock is lost.
 */
import { sleep, type Clock } from "./clock.ts";
import { childController } from "./signals.ts";

export const LEASE_DURATION_MS = 15_000;
const RENEW_DEADLINE_MS = 10_000;
const RETRY_PERIOD_MS = 2000;

export interface LockState {
  /** The holder's identity, or empty when the lock is free. */
  holder: string;
  /** The Lease's resourceVersion, which changes with every write. */
  version: string;
  durationMs: number;
}

export interface Lock {
  read(): Promise<LockState>;
  /** Returns false on a conflict, which means that the lock was written since our last read or write. */
  write(holder: string): Promise<boolean>;
}

/** One continuous period as the leader. */
export interface Term {
  /** Aborts when the lock is lost or the process is shutting down. */
  signal: AbortSignal;
  /** Check this before each write. A process that was paused can resume before its timers fire and abort `signal`. */
  isLeader: () => boolean;
}

export interface Election {
  lock: Lock;
  identity: string;
  clock: Clock;
  /** Called after every attempt to acquire or renew the lock, with the error if it failed. */
  onAttempt: (error?: unknown) => void;
}

/**
 * Calls `lead` each time the lock is acquired, until `signal` aborts. The lock is released only after `lead` has ended.
 */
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
      // Count the deadline from before the request, since other replicas may see the renewal at any moment after that.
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

/**
 * Renews or releases our lock. A conflict is retried once, since it may be with our own earlier write whose response
 * was lost.
 */
async function replaceOwn({ lock, identity }: Election, holder: string): Promise<boolean> {
  return (await lock.write(holder)) || ((await lock.read()).holder === identity && (await lock.write(holder)));
}
