/** Splits one YAML document into pieces, and reads them as kubectl does. */
import { isMap, isNode, isScalar, isSeq, parseDocument, type Document, type ScalarTag } from "yaml";
import { newlinesIn, NO_KIND, type Piece } from "./piece.ts";

/**
 * The YAML parser needs about 100 times a text's size in memory. Any object that etcd can store is far smaller than
 * this.
 */
const MAX_PIECE_LENGTH = 8 * 1024 * 1024;
/** A separate limit on values, because a text that is mostly brackets needs another ten times as much memory. */
const MAX_PIECE_NODES = 500_000;
const MAX_ALIASES = 1000;
/**
 * Larger pieces get no exact line numbers, which need a second parse, and no check for duplicate keys, which is
 * quadratic.
 */
const MAX_STUDIED_LENGTH = 64 * 1024;

/** The YAML 1.1 scalars that kubectl accepts. The library's own 1.1 mode would also convert dates and `1:30`. */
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

/** Hints for common causes of a syntax error, which the parser's message does not explain. */
const HINTS: [sign: RegExp, hint: string][] = [
  [/\{\{-? *(?:[.$]|(?:if|range|with|include) )/, ". If this is a Helm template, render it first"],
  [/(?:^|\n)```/, ". Remove the Markdown fences"],
  [/[:\n]\u00a0/, ". It has no-break spaces, as text from a web page may; replace them with spaces"],
  [/\n *\t/, ". Indent with spaces, not tabs"],
];

/** Parses a List one item at a time, so that memory use depends only on the largest item. */
export function* yamlPieces(text: string, line: number): Iterable<Piece, void> {
  const [apiVersion, kind] = [/^apiVersion: (\S+)/m, /^kind: (\w+)/m].map((field) => field.exec(text)?.[1]);
  // kubectl prints `kind` and `metadata` near the end, so a truncated file can be valid YAML that lacks them.
  if (apiVersion && !/^["']?(?:kind|metadata)\b/m.test(text)) {
    yield { line: line + newlinesIn(text, text.search(/\S/)), flaw: `${NO_KIND}; was it cut short?` };
  }
  const indent = /(?:^|\n)items: *\n+( *)-[ \n]/.exec(text)?.[1];
  // An alias may point from one item into another, and then they must be read together.
  const hasAlias = text.length <= MAX_PIECE_LENGTH && /[\s[,]\*\w/.test(text);
  if (indent === undefined || hasAlias) return yield* parse(text, line);

  let item = 0;
  for (const part of text.split(new RegExp(`(?<=\n)(?=${indent}-[ \n]|(?:apiVersion|kind|metadata|items):)`))) {
    item = part.startsWith(`${indent}-`) ? item + 1 : 0;
    // Replacing an item's dash with a space makes it a document of its own. The List's other fields are only checked.
    for (const piece of parse(item ? part.replace("-", " ") : part, line)) {
      yield item ? { ...piece, item, list: { apiVersion, kind } } : { ...piece, value: [] };
    }
    line += newlinesIn(part);
  }
}

/**
 * The offset of a field in `source`, or of its nearest ancestor if it is missing. It also works for JSON, a subset of
 * YAML.
 */
export function offsetOf(source: string, path: readonly PropertyKey[]): number {
  if (path.length === 0 || source.length > MAX_STUDIED_LENGTH) return Math.max(0, source.search(/\S/));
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

function documentOf(source: string): Document.Parsed {
  return parseDocument(source, {
    customTags: KUBECTL_SCALARS,
    merge: true,
    resolveKnownTags: false,
    uniqueKeys: source.length <= MAX_STUDIED_LENGTH,
    prettyErrors: false,
    logLevel: "error",
  });
}

function parse(source: string, line: number): Piece[] {
  if (source.length > MAX_PIECE_LENGTH || source.split(/[[{,]|[-?] /, MAX_PIECE_NODES).length === MAX_PIECE_NODES) {
    const limit = `${MAX_PIECE_LENGTH >> 20} MiB or ${MAX_PIECE_NODES} values`;
    return [{ line, flaw: `is over the limit of ${limit} for one YAML object; save it with -o json` }];
  }
  let at = 0;
  try {
    const document = documentOf(source);
    const warnings = document.errors.map(({ code, message, pos }): Piece => {
      [at] = pos;
      // A duplicate key is the only YAML error that kubectl tolerates.
      if (code !== "DUPLICATE_KEY") throw new Error(message + (HINTS.find(([sign]) => sign.test(source))?.[1] ?? ""));
      const key = source.slice(at).replace(/:.*/s, "").trim();
      const flaw = `${key} is given twice, and only the last counts${key === "kind" ? "; is a --- missing above?" : ""}`;
      return { line: line + newlinesIn(source, source.indexOf(key, at)), flaw, severity: "warning" };
    });
    return [...warnings, { line, source, value: document.toJS({ maxAliasCount: MAX_ALIASES }) }];
  } catch (error) {
    return [{ line: line + newlinesIn(source, at), flaw: `is not valid YAML: ${(error as Error).message}` }];
  }
}
