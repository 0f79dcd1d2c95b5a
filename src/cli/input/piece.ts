/** Cuts a text into documents, and hands each to the parser of its language. */
import { jsonPieces } from "./json.ts";
import type { Place } from "./search.ts";
import { yamlPieces } from "./yaml.ts";

/** A part of a file that is parsed on its own, so that a mistake in one does not hide the others. */
export interface Piece extends Omit<Place, "path"> {
  offset: number;
  /** The text at `offset`, and what it says: nothing, if it is plain text. */
  source?: string;
  value?: unknown;
  flaw?: string;
  severity?: "warning";
}

/** YAML's own markers, and the line with which `kubectl cluster-info dump` goes on from a List to a pod's log. */
const SEPARATOR = /(?:^|\n)(?:(?:---|\.\.\.)(?=\s|$)|(?===== START logs))/g;
const JSON_LINE = /^\s*(?:\[\s*)?\{\s*"|\n(?:\[\s*)?\{\s*"|^==== /;
const YAML_LINE =
  /^(?:[ -]*|(?:- )?["'])(?:apiVersion|kind|metadata|items|spec)["']? *:\s|^[[ -]*\{ *'?\w+'?:\s|^\[\]$/m;
const COMMENT = /(?:^|\n)[ \t]*(?:#|\/\/|%YAML|%TAG)[^\n]*/g;

/** A document is YAML if it has a manifest's field written as YAML. Any other is searched for JSON. */
export function* piecesOf(text: string): Iterable<Piece> {
  let start = 0;
  for (const { 0: separator, index } of [...text.matchAll(SEPARATOR), { 0: "", index: text.length }]) {
    const document = text.slice(start, index);
    const isYaml = !JSON_LINE.test(document) && YAML_LINE.test(document);
    const pieces = isYaml
      ? yamlPieces(document)
      : jsonPieces(document.replace(COMMENT, (line) => line.replace(/./g, " ")));
    for (const piece of pieces) yield { ...piece, offset: start + piece.offset };
    start = index + separator.length;
  }
}
