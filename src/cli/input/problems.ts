/** Helpers for readable validation messages. */
import leven from "leven";
import type { Problem } from "../../api/policy.ts";

const TYPES: Partial<Record<string, string>> = {
  string: "a string",
  number: "a number",
  boolean: "true or false",
  array: "a list",
  object: "a map",
  record: "a map",
};

/** Rewords a zod type error in YAML's terms, such as "must be a list, not a string". */
export function plainly({ path, message }: Problem): Problem {
  const [, expected, received = ""] = /^Invalid input: expected (\w+), received (\w+)/.exec(message) ?? [];
  if (expected === undefined) return { path, message };
  if (received === "undefined") return { path, message: "is required" };

  const needsQuotes = expected === "string" && ["boolean", "number", "object"].includes(received);
  const actual = received === "boolean" ? "a boolean" : (TYPES[received] ?? received);
  return { path, message: `must be ${TYPES[expected] ?? expected}, not ${actual}${needsQuotes ? "; quote it" : ""}` };
}

/** The candidate that `word` is most likely a typo of, if any is close enough. */
export function nearest(word: string, candidates: readonly string[]): string | undefined {
  const edits = candidates.map((candidate) => leven(word.toLowerCase(), candidate.toLowerCase()));
  const least = Math.min(...edits);
  return least <= Math.max(2, word.length / 3) ? candidates[edits.indexOf(least)] : undefined;
}
