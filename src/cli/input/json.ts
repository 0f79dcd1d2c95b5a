/** Finds the JSON in a text: one value or many, on lines of their own or behind a log's prefix. */
import { printParseErrorCode, visit, type JSONVisitor } from "jsonc-parser";
import type { Piece } from "./piece.ts";

/** An object, an array of objects, or a string that quotes one. */
const START = /(?:\[\s*)?\{\s*"|"(?=\{\\")/g;
/** What shows that a scrap of JSON was part of a Kubernetes object, however its quotes were escaped. */
const KUBERNETES_FIELD = /"(?:apiVersion|metadata|involvedObject|regarding)\\*"+\s*:/;
/** The parser can be stopped only by throwing. */
const STOP = new Error();

export function* jsonPieces(text: string): Iterable<Piece> {
  // What follows a break is the rest of the same object, and not a second mistake.
  let isBroken = false;
  for (let at = 0; at < text.length;) {
    START.lastIndex = at;
    const start = START.exec(text)?.index ?? text.length;
    for (const { 0: source, index } of text.slice(at, start).matchAll(/[^\n]+/g)) {
      const offset = at + index;
      const isWholeLine = (offset === 0 || index > 0) && (text[offset + source.length] ?? "\n") === "\n";
      if (!isBroken && KUBERNETES_FIELD.test(source)) {
        isBroken = true;
        yield { offset, flaw: "is not valid JSON: the start of this object is missing or broken" };
      } else if (isWholeLine && source.trim()) yield { offset, source };
    }
    if (start === text.length) return;

    // Most files are one value, which takes half the time if it need not be measured first.
    const only = at === 0 ? parsed(text.slice(start)) : undefined;
    if (only) {
      yield { offset: start, source: text.slice(start), value: only };
      return;
    }

    const { whole, length, cause } = measure(text.slice(start));
    for (const [from, to] of whole) {
      const source = text.slice(start + from, start + to);
      yield { offset: start + from, source, value: parsed(source) };
    }
    at = start + length;
    if (!cause) continue;

    const source = text.slice(start, at);
    const endsTheFile = at >= text.length - 1 && text.lastIndexOf("\n", start) > 0;
    const isLoss = endsTheFile || KUBERNETES_FIELD.test(source);
    isBroken ||= isLoss;
    yield isLoss ? flawOf(text, start, at, cause) : { offset: start, source };
  }
}

/** A value that breaks off at the end of a line was cut there, unless the next line closes it. */
function flawOf(text: string, start: number, end: number, cause: string): Piece {
  const isCut = (text[end] ?? "\n") === "\n" || /^\n[^\]}]/.test(text.slice(end - 1, end + 1));
  if (isCut) return { offset: start, flaw: "the JSON that starts here is not closed; was it cut short?" };
  return { offset: end, flaw: `is not valid JSON: ${cause.replace(/\B[A-Z]/g, " $&").toLowerCase()}` };
}

function parsed(source: string): unknown {
  try {
    return JSON.parse(source);
  } catch {
    return undefined;
  }
}

/** How far the first value goes, and why if it breaks off there. `whole` is that value, or else its sound parts. */
function measure(text: string): { whole: [from: number, to: number][]; length: number; cause?: string } {
  const result: ReturnType<typeof measure> = { whole: [], length: 0 };
  const open: number[] = [];
  const enter = (at: number): void => {
    open.push(at);
    result.length = at + 1;
  };
  const leave = (at: number, size: number): void => {
    if (at === text.length) return; // The parser closes what the text did not, and then reports it.
    const from = open.pop() ?? 0;
    while ((result.whole.at(-1)?.[0] ?? -1) > from) result.whole.pop();
    result.length = at + size;
    result.whole.push([from, result.length]);
    if (open.length === 0) throw STOP;
  };
  const visitor: JSONVisitor = {
    onObjectBegin: enter,
    onArrayBegin: enter,
    onObjectEnd: leave,
    onArrayEnd: leave,
    onLiteralValue: (_, at, size) => {
      if (at === 0) leave(at, size);
    },
    onError: (code, at, size) => {
      result.cause = printParseErrorCode(code);
      result.length = at === 0 || result.cause === "UnexpectedEndOfString" ? at + size : at;
      throw STOP;
    },
  };
  try {
    visit(text, visitor, { disallowComments: true });
  } catch (error) {
    if (error !== STOP) result.cause = "NestedTooDeeply";
  }
  return result;
}
