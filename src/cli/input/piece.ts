/** The types and patterns that the JSON, YAML and log parsers share. */
import type { Severity } from "./faults.ts";

export type Fields = Record<string, unknown>;

/** A part of a file that is parsed on its own, such as one List item, so an error in it does not affect the rest. */
export interface Piece {
  line: number;
  /** The piece's text, which starts on `line`. `value` is its parsed form or, for a log entry, the same text. */
  source?: string;
  value?: unknown;
  /** The piece's position in its List or array, counting from 1. */
  item?: number;
  /** The List that contains this item. */
  list?: Fields;
  /** Why the piece could not be parsed. */
  flaw?: string;
  severity?: Severity;
}

/** Files are split into blocks. A block is an unindented line and the indented or closing lines that follow it. */
export const BLOCK_END = /\n(?=[^ \t\r\n\]}])/;
export const NO_KIND = "is not a Kubernetes object, since it has no kind";
/** Recognizes a fragment of JSON as part of a Kubernetes object, even if its quotes are escaped. */
export const KUBERNETES_FIELD = /"(?:(?:metadata|involvedObject|regarding)[\\"]+: ?(?:\{|$)|apiVersion[\\"]+:)/;

export function isFields(value: unknown): value is Fields {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function newlinesIn(text: string, end = text.length): number {
  let count = 0;
  for (let at = text.indexOf("\n"); at >= 0 && at < end; at = text.indexOf("\n", at + 1)) count++;
  return count;
}
