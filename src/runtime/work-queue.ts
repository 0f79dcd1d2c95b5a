/**
 * A queue of keys with the guarantees of client-go's workqueue: a key is queued once however often it is added, only one
 * worker has it at a time, and a key that is added while it is being processed is processed again.
 */
import { EventEmitter } from "node:events";
import { backoffMs, type Clock } from "./clock.ts";
import { FairQueue } from "./fair-queue.ts";

export interface Request {
  readonly key: string;
  /** The group of keys that share a turn, such as a namespace. The word comes from API Priority and Fairness. */
  readonly flow: string;
}

interface Entry extends Request {
  /** The key came from a list, so it has lower priority than keys that came from a watch. */
  backlog: boolean;
  state: "ready" | "processing" | "delayed";
  /** The key was added again while it was being processed. */
  dirty: boolean;
  failures: number;
  cancelDelay?: () => void;
}

const MAX_BACKOFF_MS = 15_000;

/** Emits "change" whenever `get` may have a new key to return. */
export class WorkQueue extends EventEmitter<{ change: [] }> {
  readonly depth = { ready: 0, processing: 0, delayed: 0 };
  readonly #clock: Clock;
  readonly #onFlowEmpty: (flow: string) => void;
  readonly #entries = new Map<string, Entry>();
  readonly #keysByFlow = new Map<string, number>();
  readonly #ready = new FairQueue<Entry>();

  constructor(clock: Clock, onFlowEmpty: (flow: string) => void) {
    super();
    this.#clock = clock;
    this.#onFlowEmpty = onFlowEmpty;
  }

  /** How many keys are delayed because they failed, as opposed to having asked for `requeueAfterMs`. */
  get backingOff(): number {
    let count = 0;
    for (const { state, failures } of this.#entries.values()) if (state === "delayed" && failures > 0) count++;
    return count;
  }

  /** Adding a key cuts its `requeueAfterMs` short, because its state has changed. It does not cut a backoff short. */
  add({ key, flow }: Request, backlog = false): void {
    const entry = this.#entries.get(key);
    if (!entry) {
      const added: Entry = { key, flow, backlog, state: "ready", dirty: false, failures: 0 };
      this.#entries.set(key, added);
      this.#keysByFlow.set(flow, (this.#keysByFlow.get(flow) ?? 0) + 1);
      this.depth.ready++;
      this.#makeReady(added);
      return;
    }

    const promoted = entry.backlog && !backlog;
    if (promoted) entry.backlog = false;
    if (entry.state === "processing") {
      entry.dirty = true;
    } else if (entry.state === "ready" ? promoted : entry.failures === 0) {
      this.#ready.remove(entry.flow, entry);
      this.#makeReady(entry);
    }
  }

  /** Returns the next key from a flow that `mayRun` accepts. The caller must pass it to `done` or `failed`. */
  get(mayRun: (flow: string) => boolean): Request | undefined {
    const entry = this.#ready.pop(mayRun);
    if (entry) this.#moveTo("processing", entry);
    return entry;
  }

  done({ key }: Request, requeueAfterMs?: number): void {
    const entry = this.#entries.get(key);
    if (!entry) return;
    entry.failures = 0;
    if (entry.dirty) this.#makeReady(entry);
    else if (requeueAfterMs !== undefined) this.#delay(entry, requeueAfterMs);
    else this.#forget(entry);
  }

  /** Requeues the key after `minDelayMs` plus an exponential backoff. */
  failed({ key }: Request, minDelayMs = 0): void {
    const entry = this.#entries.get(key);
    if (entry) this.#delay(entry, minDelayMs + backoffMs(++entry.failures, MAX_BACKOFF_MS));
  }

  /** Drops a key, unless a worker is processing it. */
  remove(key: string): void {
    const entry = this.#entries.get(key);
    if (!entry || entry.state === "processing") return;
    entry.cancelDelay?.();
    this.#ready.remove(entry.flow, entry);
    this.#forget(entry);
  }

  shutDown(): void {
    for (const { cancelDelay } of this.#entries.values()) cancelDelay?.();
  }

  #makeReady(entry: Entry): void {
    entry.cancelDelay?.();
    entry.dirty = false;
    this.#moveTo("ready", entry);
    this.#ready.push(entry.flow, entry, entry.backlog);
    this.emit("change");
  }

  #delay(entry: Entry, ms: number): void {
    this.#moveTo("delayed", entry);
    entry.cancelDelay = this.#clock.after(ms, () => {
      this.#makeReady(entry);
    });
  }

  #moveTo(state: Entry["state"], entry: Entry): void {
    this.depth[entry.state]--;
    this.depth[state]++;
    entry.state = state;
  }

  #forget({ key, flow, state }: Entry): void {
    this.depth[state]--;
    this.#entries.delete(key);
    const left = (this.#keysByFlow.get(flow) ?? 1) - 1;
    if (left > 0) {
      this.#keysByFlow.set(flow, left);
    } else {
      this.#keysByFlow.delete(flow);
      this.#onFlowEmpty(flow);
    }
  }
}
