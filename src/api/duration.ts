const UNIT_MS: Record<string, number> = {
  ns: 1e-6,
  us: 1e-3,
  µs: 1e-3,
  μs: 1e-3,
  ms: 1,
  s: 1000,
  m: 60_000,
  h: 3_600_000,
};

/** A duration in Go's notation, such as `1h30m`, with units from milliseconds to hours. */
export const DURATION = /^(0|([0-9]+([.][0-9]+)?(ms|s|m|h))+)$/;

const PART = /(\d+(?:\.\d*)?|\.\d+)(ns|[uµμ]s|ms|s|m|h)/gy;
/** The longest duration that Go can represent, which is 2^63 nanoseconds. */
const LONGEST_MS = 2 ** 63 / 1e6;

/** The milliseconds in a text that matches {@link DURATION}. */
export function durationMs(text: string): number {
  return [...text.matchAll(PART)].reduce(
    (sum, [, amount, unit = ""]) => sum + Number(amount) * (UNIT_MS[unit] ?? 0),
    0,
  );
}

/** Parses a duration as Go's time.ParseDuration does. Returns undefined if it is invalid or negative. */
export function goDurationMs(text: string | null | undefined): number | undefined {
  const unsigned = text?.replace(/^\+/, "");
  if (!unsigned || (unsigned !== "0" && unsigned.replace(PART, "") !== "")) return undefined;
  const ms = durationMs(unsigned);
  return ms < LONGEST_MS ? ms : undefined;
}
