/** Clocks that are within this of each other count as agreeing. */
const TOLERANCE_MS = 10_000;
/** An HTTP `Date` header is rounded down to the second. */
const HEADER_RESOLUTION_MS = 1000;

/**
 * The time of day in the cluster, for comparing with the timestamps on its objects. It is this machine's time, unless
 * the API server's `Date` header shows that to be wrong by more than 10 s.
 */
export class ClusterTime {
  readonly #localTime: () => number;
  readonly #monotonicTime: () => number;
  /**
   * The API server's time minus the monotonic clock, set only while this machine's time is wrong. Being relative to
   * the monotonic clock, it stays right when NTP later corrects the machine's time.
   */
  #serverOffsetMs?: number;

  constructor(localTime: () => number, monotonicTime: () => number) {
    this.#localTime = localTime;
    this.#monotonicTime = monotonicTime;
  }

  /** In epoch milliseconds. */
  now(): number {
    if (this.#serverOffsetMs === undefined) return this.#localTime();
    return Math.round(this.#monotonicTime() + this.#serverOffsetMs);
  }

  /**
   * Takes the `Date` header of a response that has just arrived, `roundTripMs` after its request was sent. The header
   * was written at some point in that round trip, so it only narrows the server's time down to a range. We change
   * clocks only when the whole range calls for it, so neither rounding nor a slow response moves the time.
   */
  observe(dateHeader: string | undefined, roundTripMs: number): void {
    const earliest = Date.parse(dateHeader ?? "");
    if (Number.isNaN(earliest)) return;
    const latest = earliest + HEADER_RESOLUTION_MS + roundTripMs;

    const [local, current] = [this.#localTime(), this.now()];
    if (local - earliest <= TOLERANCE_MS && latest - local <= TOLERANCE_MS) {
      this.#serverOffsetMs = undefined;
    } else if (earliest - current > TOLERANCE_MS || current - latest > TOLERANCE_MS) {
      this.#serverOffsetMs = earliest + HEADER_RESOLUTION_MS / 2 - this.#monotonicTime();
    }
  }
}
