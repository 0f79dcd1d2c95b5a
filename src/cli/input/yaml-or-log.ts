/**
 * Separates text that is not JSON into YAML and log entries. A file can contain both, as after `kubectl get >file
 * 2>&1`. So each log line is classified on its own, and the manifests around it are still parsed.
 */
import { BLOCK_END, newlinesIn, type Piece } from "./piece.ts";
import { yamlPieces } from "./yaml.ts";

const YAML_FIELD = /^(?:[ -]*|(?:- )?["'])(?:apiVersion|kind|metadata|items|spec)["']? *:\s|^[[ -]*\{ *'?\w+'?:\s/m;
/**
 * Fields of which every manifest has at least one. They tell a manifest from settings that a program logged as YAML.
 */
const MANIFEST_FIELD = /(?:^[ -]*|[{,] *)["']?(?:apiVersion|metadata|items|involvedObject|regarding)["']? *:\s/m;
const OWN_FIELD = `["']?(?:metadata|spec|status|items|involvedObject|regarding|message|note)["']?:`;
/**
 * A log line: it starts with a timestamp, is a notice from kubectl, or has a Kubernetes object in JSON after a prefix.
 */
const LOG_LINE = new RegExp(
  String.raw`^(?:\d{4}-\d\d-\d\dT|[IWEF]\d{4} |Warning: |No resources found|` +
    String.raw`(?![\s#]|- |\[? *\{|${OWN_FIELD}).*"(?:metadata|involvedObject|regarding)\\*": ?\{).*`,
  "gm",
);
/** A comment, or what `kubectl logs --prefix --timestamps` puts before each line of an indented value. */
const NOISE = /^(?:[ \t]*(?:#|\/\/).*|(?:\[pod\/\S+ |\d{4}-[\d:.TZ+-]+ ){1,2})/gm;
const PREFIXED_FIELDS = [/^[^\s#/].* kind: \w+$/m, /^[^\s#/].* metadata:$/m];
const PREFIXED = "has a manifest in YAML behind a log's prefix; remove the prefix from its lines";
const EVENT = /"(?:involvedObject|regarding)\\*": ?\{\\*"/;

export function* yamlOrLogPieces(text: string, line: number): Iterable<Piece, void> {
  // Lines are blanked instead of removed, so that line numbers stay right in both the YAML and the log.
  const rest = text.replace(LOG_LINE, "");
  const isYaml = YAML_FIELD.test(rest) && (rest === text || MANIFEST_FIELD.test(rest));
  if (rest !== text || !isYaml) {
    const kept = rest.split("\n");
    const log = isYaml
      ? text
          .split("\n")
          .map((it, at) => (it === kept[at] ? "" : it))
          .join("\n")
      : text;
    const places = PREFIXED_FIELDS.map((field) => log.search(field));
    if (!places.includes(-1)) yield { line: line + newlinesIn(log, Math.min(...places)), flaw: PREFIXED };
    yield* entriesOf(log, line);
  }
  for (const document of isYaml ? documentsIn(rest) : []) {
    yield* yamlPieces(document, line);
    line += newlinesIn(document);
  }
}

/**
 * Reads a pod's log from a cluster dump. A pod can log anything, so only the entries that contain an Event are
 * searched.
 */
export function* podLogPieces(text: string, line: number): Iterable<Piece, void> {
  for (const entry of entriesOf(text, line)) yield EVENT.test(entry.source) ? entry : { ...entry, value: undefined };
}

function* entriesOf(log: string, line: number): Iterable<Piece & { source: string }, void> {
  for (const source of log.replace(NOISE, "").split(BLOCK_END)) {
    yield { line, source, value: source };
    line += newlinesIn(source) + 1;
  }
}

/**
 * Splits objects that `kubectl get -o yaml >>file` appended without `---`. As one document, only the last would be
 * read.
 */
function documentsIn(text: string): string[] {
  const [firstField] = /^(?:apiVersion|kind):/m.exec(text) ?? [];
  if (!firstField) return [text];
  const starts = [...text.matchAll(new RegExp(`^${firstField}`, "gm"))].map(({ index }, at) => (at === 0 ? 0 : index));
  const documents = starts.map((start, at) => text.slice(start, starts[at + 1]));
  return documents.every((document) => /^(?:metadata|items):/m.test(document)) ? documents : [text];
}
