/** Finds the JSON in a text: one value or many, on lines of their own or behind a log's prefix. */
import { parse, printParseErrorCode, visit, type JSONVisitor, type ParseError } from "jsonc-parser";
import type { Piece } from "./piece.ts";

/** An object, an array of objects, or a string that quotes one. */
const START = /(?:\[\s*)?\{\s*"|(?<!\\)"(?=(?:[^"\\\n]|\\.){0,1000}?\{\\")/g;
/** The sign of any Kubernetes object. */
export const KUBERNETES_FIELD = /"(?:apiVersion|metadata|involvedObject|regarding)\\*"+\s*:/;
/** A broken value is searched for sound ones, and each level of it costs another reading. */
const MAX_REREADINGS = 16;
/** Deleting the last item by hand leaves its comma behind. */
const SYNTAX = { disallowComments: true, allowTrailingComma: true };
/** The parser can be stopped only by throwing. */
const STOP = new Error();

/** Broken JSON is a flaw if it has the `sign` of what is wanted, or if a line of the file begins with it. */
export function* jsonPieces(text: string, sign: RegExp, isQuoted = false): Iterable<Piece> {
  // What follows a break is the rest of the same object, and not a second mistake.
  let [isBroken, brokenUntil, rereadings] = [false, 0, 0];
  for (let at = 0; at < text.length;) {
    START.lastIndex = at;
    const offset = START.exec(text)?.index ?? text.length;
    const stray: number = isBroken ? -1 : text.slice(at, offset).search(sign);
    if (stray >= 0) yield { offset: at + stray, flaw: "is not valid JSON: an object has lost its start, or is in CSV" };
    isBroken ||= stray >= 0;
    if (offset === text.length) return;

    // Most files are one value, which takes half the time if it need not be measured first.
    const only = at === 0 ? valueOf(text.slice(offset)) : undefined;
    const { source, value, cause } = only?.value ? only : firstValueOf(text.slice(offset));
    at = offset + source.length;
    if (value !== undefined) {
      yield { offset, source, value };
      continue;
    }

    // A value that breaks off at the end of a line was cut there, unless the next line closes it.
    const isCut = (text[at] ?? "\n") === "\n" || /^\n[^\]}]/.test(text.slice(at - 1, at + 1));
    const beginsLine = !isQuoted && (text[offset - 1] ?? "\n") === "\n" && text[offset] !== '"';
    const isSuspect = beginsLine && (isCut || !/^.*\}/.test(text.slice(at)) || KUBERNETES_FIELD.test(source));
    rereadings = offset < brokenUntil ? rereadings + 1 : 0;
    if (rereadings === 0 && (isSuspect || sign.test(source))) {
      isBroken = true;
      yield isCut
        ? { offset, flaw: "the JSON that starts here is not closed; was it cut short?" }
        : { offset: at, flaw: `is not valid JSON: ${cause.replace(/\B[A-Z]/g, " $&").toLowerCase()}` };
    }
    brokenUntil = Math.max(brokenUntil, at);
    if (rereadings < MAX_REREADINGS) at = offset + 1;
  }
}

function valueOf(source: string, cause = ""): { source: string; value?: unknown; cause: string } {
  try {
    return { source, value: JSON.parse(source), cause };
  } catch {
    return { source, cause };
  }
}

function forgivingValueOf(source: string, cause = ""): ReturnType<typeof valueOf> {
  if (!/,\s*[\]}]/.test(source)) return valueOf(source, cause);
  const errors: ParseError[] = [];
  const value: unknown = parse(source, errors, SYNTAX);
  return { source, cause, value: errors.length === 0 ? value : undefined };
}

/** The parser first objects either to what follows a sound value, or to where a broken one breaks. */
function firstValueOf(text: string): ReturnType<typeof valueOf> {
  let first: ReturnType<typeof valueOf> | undefined;
  const onError: JSONVisitor["onError"] = (code, at, size) => {
    first = forgivingValueOf(text.slice(0, at), printParseErrorCode(code));
    const isInString = at === 0 || first.cause === "UnexpectedEndOfString";
    if (first.value === undefined && isInString) first.source = text.slice(0, at + size);
    throw STOP;
  };
  try {
    visit(text, { onError }, SYNTAX);
    return forgivingValueOf(text);
  } catch (error) {
    return error === STOP && first ? first : { source: text, cause: "NestedTooDeeply" };
  }
}
