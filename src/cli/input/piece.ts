/** Cuts a text into documents, and hands each to the parser of its language. */
import type { Severity } from "./faults.ts";
import { jsonPieces } from "./json.ts";
import type { Place } from "./search.ts";
import { yamlPieces } from "./yaml.ts";

/** A part of a file that is parsed on its own, so that a mistake in one does not hide the others. */
export interface Piece extends Omit<Place, "path"> {
  offset: number;
  /** The text at `offset`, and what it says. */
  source?: string;
  value?: unknown;
  flaw?: string;
  severity?: Severity;
}

/** YAML's own markers, and a pod's log in `kubectl cluster-info dump`. */
const SEPARATOR = /(?:^|\n)(?:(?:---|\.\.\.)(?=\s|$)|(==== START logs[^]*?(?:==== END logs.*|$)))/g;
/** A pod may log anything, broken objects too, so only its lines with an Event count. */
const WITHOUT_EVENT = /(?<=\n)(?![^\n]*"(?:involvedObject|regarding)\\*": ?\{\\*")[^\n]+/g;
const LOG_LINE = /^\s*(?:\[\s*)?\{\s*"|\n(?:(?:\[\s*)?\{\s*"|\d{4}-\d\d-\d\dT|[IWE]\d{4} )/;
const YAML_LINE =
  /^(?:[ -]*|(?:- )?["'])(?:apiVersion|kind|metadata|items|spec)["']? *:\s|^[[ -]*\{ *'?\w+'?:\s|^\[\s*\]$/m;
/** A comment, or what `kubectl logs --prefix --timestamps` puts before each line of an indented value. */
const NOISE = /(?<![^\n])(?:[ \t]*(?:#|\/\/)[^\n]*|(?:\[pod\/\S+ |\d{4}-[\d:.TZ+-]+ ){1,2})/g;

/** A document is searched for JSON, unless it has no line of JSON or of a log, and has a manifest's field as YAML. */
export function* piecesOf(text: string, sign: RegExp, isForKubectl = false): Iterable<Piece> {
  let start = 0;
  for (const { 0: separator, 1: log, index } of [...text.matchAll(SEPARATOR), { 0: "", 1: "", index: text.length }]) {
    const document = text.slice(start, index);
    const isYaml = !LOG_LINE.test(document) && (isForKubectl || (YAML_LINE.test(document) && !logsAnObject(document)));
    yield* from(start, isYaml ? yamlPieces(document) : jsonPieces(without(NOISE, document), sign));
    if (log) yield* from(index, jsonPieces(without(WITHOUT_EVENT, separator), sign));
    start = index + separator.length;
  }
}

/** On a line with no indent. In a manifest, a line that begins with a key is a field, whose text may quote anything. */
function logsAnObject(document: string): boolean {
  const lines = /^["']?metadata["']? *:/m.test(document)
    ? document.replace(/^["']?\w+["']? *: [^\n]*/gm, "")
    : document;
  return /(?<![^\n])(?![\s#]|- |\[? *\{)[^\n]*"(?:metadata|involvedObject|regarding)\\*": ?\{/.test(lines);
}

function* from(start: number, pieces: Iterable<Piece>): Iterable<Piece> {
  for (const piece of pieces) yield { ...piece, offset: start + piece.offset };
}

/** What is left keeps its offset. */
function without(pattern: RegExp, text: string): string {
  return text.replace(pattern, (match) => " ".repeat(match.length));
}
