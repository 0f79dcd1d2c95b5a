/** The size to which the text of an Event's message is cut. A mirror's bracket with the subject comes on top. */
export const TEXT_BYTES = 700;
/** The size that no message exceeds. It is the limit that events.k8s.io/v1 sets for a note. */
export const MESSAGE_BYTES = 1024;

/** Control characters, line separators and the marks that reorder text on a screen. */
const UNPRINTABLE = /[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]+/gu;

/** One line of plain text: each run of characters that could drive a terminal becomes a space. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, " ").trim();
}

// eslint-disable-next-line no-control-regex
const COLOURS = /(?:\x1b\[[0-9;]{0,32}m)+/g;

/** Removes ANSI colour codes, of which `printable` would leave the `[1m`. A code between two words becomes a space. */
export function withoutColours(text: string): string {
  return text.replace(COLOURS, (codes, at: number) =>
    /^[-\w]{2}$/.test(text.charAt(at - 1) + text.charAt(at + codes.length)) ? " " : "",
  );
}

/**
 * Truncates to at most `maxBytes` of UTF-8, at a character boundary. The result is a copy, because a V8 string slice
 * would keep the whole original message in memory.
 */
export function cutToBytes(text: string, maxBytes: number): string {
  const bytes = Buffer.from(text.slice(0, maxBytes + 1));
  let end = Math.min(bytes.length, maxBytes);
  while (isContinuation(bytes[end])) end--;
  return bytes.toString("utf8", 0, end).trimEnd();
}

function isContinuation(byte = 0): boolean {
  return (byte & 0xc0) === 0x80;
}

/** The total length of these records' string values, for estimating the memory that untrusted objects take. */
export function lengthOfStrings(...records: object[]): number {
  let length = 0;
  for (const record of records) {
    for (const value of Object.values(record)) if (typeof value === "string") length += value.length;
  }
  return length;
}

/** Estimates the memory that a JSON value takes, in bytes, including nested values. */
export function weightOf(value: unknown): number {
  if (typeof value === "string") return value.length;
  if (typeof value !== "object" || value === null) return 0;
  let weight = 0;
  for (const [key, field] of Object.entries(value)) weight += 8 + key.length + weightOf(field);
  return weight;
}
