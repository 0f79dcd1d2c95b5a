/** Control characters, line separators and the marks that reorder text on a screen. */
const UNPRINTABLE = /[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]+/gu;

/** One line of plain text: each run of characters that could drive a terminal becomes a space. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, " ").trim();
}

// eslint-disable-next-line no-control-regex
const COLOURS = /(?:\x1b\[[0-9;]{0,32}m)+/g;

/** Or `printable` would leave the `[1m` of a colour code glued to the next word. Two words stay apart. */
export function withoutColours(text: string): string {
  return text.replace(COLOURS, (codes, at: number) =>
    /^[-\w]{2}$/.test(text.charAt(at - 1) + text.charAt(at + codes.length)) ? " " : "",
  );
}

/**
 * At most `maxBytes` of UTF-8, cut between characters. The result is a copy: V8 would otherwise keep the whole of a
 * large message alive for as long as we remember a few words of it.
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

/** The total length of these records' strings, for bounding what we keep of untrusted objects. */
export function lengthOfStrings(...records: object[]): number {
  let length = 0;
  for (const record of records) {
    for (const value of Object.values(record)) if (typeof value === "string") length += value.length;
  }
  return length;
}

/** Roughly the bytes that a JSON value takes in memory, however deep it is. */
export function weightOf(value: unknown): number {
  if (typeof value === "string") return value.length;
  if (typeof value !== "object" || value === null) return 0;
  let weight = 0;
  for (const [key, field] of Object.entries(value)) weight += 8 + key.length + weightOf(field);
  return weight;
}
