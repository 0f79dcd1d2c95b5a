/** Splits one YAML document into pieces, and reads them as kubectl does. */
import { isMap, isNode, isScalar, isSeq, parseDocument, visit, type Document, type ScalarTag } from "yaml";
import type { Piece } from "./piece.ts";

/** The parser needs a hundred times a text's size in memory. No object that etcd can hold comes near this. */
const MAX_PIECE_LENGTH = 8 * 1024 * 1024;
/** A text of nothing but brackets needs ten times more again. */
const MAX_PIECE_NODES = 500_000;
const MAX_ALIASES = 1000;
/** Each fault that is shown costs a reading of its piece. In a longer one, the item's number must do. */
const MAX_LOCATED_LENGTH = 128 * 1024;

/** Where kubectl keeps to YAML 1.1. The library's own 1.1 goes further, and would read dates and `1:30` too. */
const KUBECTL_SCALARS: ScalarTag[] = [
  { tag: "tag:yaml.org,2002:bool", default: true, test: /^(?:[yY]|[yY]es|YES|[oO]n|ON)$/, resolve: () => true },
  { tag: "tag:yaml.org,2002:bool", default: true, test: /^(?:[nN]|[nN]o|NO|[oO]ff|OFF)$/, resolve: () => false },
  {
    tag: "tag:yaml.org,2002:int",
    default: true,
    test: /^[-+]?(?:0b[01_]+|\d+_[\d_]*)$/,
    resolve: (digits) => Number(digits.replaceAll("_", "")),
  },
];

/** Causes that the parser's own message does not show. */
const HINTS: [sign: RegExp, hint: string][] = [
  [/\{\{-? *(?:[.$]|(?:if|range|with|include) )/, ". If this is a Helm template, render it first"],
  [/(?:^|\n)```/, ". Remove the Markdown fences"],
  [/[:\n]\u00a0/, ". It has no-break spaces, as text from a web page may; replace them with spaces"],
  [/\n *\t/, ". Indent with spaces, not tabs"],
];

/** A List's `items:`, and the items down to its next field. */
const ITEMS = /((?:^|\n)items: *\n+)(( *)-[ \n][^]*?)(?=\n(?:apiVersion|kind|metadata|items):|$)/g;

/** A List is parsed an item at a time, so it needs only the memory of its largest. */
export function* yamlPieces(text: string): Iterable<Piece> {
  // An alias may point from one item into another, and then they must be read together.
  const together = text.length <= MAX_PIECE_LENGTH && /[\s[,]\*\w/.test(text);
  const [apiVersion, kind] = [/^apiVersion: (\S+)/m, /^kind: (\w+)/m].map((field) => field.exec(text)?.[1]);
  let at = 0;

  for (const { 1: heading = "", 2: items = "", 3: indent = "", index } of together ? [] : text.matchAll(ITEMS)) {
    yield* parse(text.slice(at, index), at).filter(({ flaw }) => flaw);
    at = index + heading.length;
    for (const [before, item] of items.split(new RegExp(`(?<=\n)(?=${indent}-[ \n])`)).entries()) {
      // With a space for its dash, an item is a document.
      for (const piece of parse(item.replace("-", " "), at))
        yield { ...piece, item: before + 1, list: { apiVersion, kind } };
      at += item.length;
    }
  }
  yield* parse(text.slice(at), at).filter(({ flaw }) => at === 0 || flaw);
}

/** Where a field is in a piece's source, or else the nearest field above it. JSON is YAML, so this serves both. */
export function offsetOf(source: string, path: readonly PropertyKey[]): number {
  if (path.length === 0 || source.length > MAX_LOCATED_LENGTH) return Math.max(0, source.search(/\S/));
  let node: unknown = documentOf(source).contents;
  let offset = isNode(node) ? (node.range?.[0] ?? 0) : 0;
  for (const step of path) {
    const pair = isMap(node) ? node.items.findLast(({ key }) => isScalar(key) && key.value === step) : undefined;
    node = isSeq(node) ? node.items[Number(step)] : pair?.value;
    const mark = pair?.key ?? node;
    if (isNode(mark)) offset = mark.range?.[0] ?? offset;
  }
  return offset;
}

function isTooLarge(source: string): boolean {
  if (source.length <= MAX_PIECE_NODES) return false;
  return source.length > MAX_PIECE_LENGTH || source.split(/[[{,]|[-?] /, MAX_PIECE_NODES).length === MAX_PIECE_NODES;
}

function documentOf(source: string): Document.Parsed {
  return parseDocument(source, {
    customTags: KUBECTL_SCALARS,
    merge: true,
    resolveKnownTags: false,
    // The library's check takes quadratic time, and refuses what kubectl accepts.
    uniqueKeys: false,
    prettyErrors: false,
    logLevel: "error",
  });
}

function parse(source: string, offset: number): Piece[] {
  if (isTooLarge(source)) {
    const limit = `${MAX_PIECE_LENGTH >> 20} MiB or ${MAX_PIECE_NODES} values`;
    return [{ offset, flaw: `is over the limit of ${limit} for one YAML object; save it with -o json` }];
  }
  try {
    const document = documentOf(source);
    const [error] = document.errors;
    if (error) {
      const hint = HINTS.find(([sign]) => sign.test(source))?.[1] ?? "";
      return [{ offset: offset + error.pos[0], flaw: `is not valid YAML: ${error.message}${hint}` }];
    }
    const value: unknown = document.toJS({ maxAliasCount: MAX_ALIASES });
    return [...repeatedKeys(document, offset), { offset, source, value }];
  } catch (error) {
    return [{ offset, flaw: `is not valid YAML: ${(error as Error).message}` }];
  }
}

function repeatedKeys(document: Document.Parsed, offset: number): Piece[] {
  const flaws: Piece[] = [];
  visit(document, {
    Map(_, map) {
      const seen = new Set<unknown>();
      for (const { key } of map.items) {
        if (!isScalar(key)) continue;
        if (seen.has(key.value)) {
          const hint = map === document.contents && key.value === "kind" ? "; is a --- missing above?" : "";
          const flaw = `${String(key.source)} is given twice, and only the last counts${hint}`;
          flaws.push({ offset: offset + (key.range?.[0] ?? 0), flaw, severity: "warning" });
        }
        seen.add(key.value);
      }
    },
  });
  return flaws;
}
