/**
 * Finds Kubernetes objects in a parsed value. It searches inside everything that is not itself a manifest, including
 * JSON that is embedded in strings, so it needs no knowledge of particular log formats.
 */
import { isFields, KUBERNETES_FIELD, NO_KIND, type Fields, type Piece } from "./piece.ts";

type Place = Pick<Piece, "item" | "list"> & { path: PropertyKey[] };

/**
 * A manifest or an error. With neither, it stands for valid input that has no object: an empty List or a watch
 * bookmark.
 */
type Found = Place & { object?: Fields; flaw?: string };

interface Sought {
  isManifest: (object: Fields) => boolean;
  /** Whether the caller wants this object. */
  matches: (object: Fields) => boolean;
}

/** No log format nests an object this deeply. */
const MAX_DEPTH = 16;
/** The start of a JSON object, or of a quoted string that contains one, as in logfmt. */
const EMBEDDED = /\{\s*"|(?<!\\)"(?=(?:[^"\\]|\\.){0,1000}?\{\\")/;
/** One token of JSON. A string may be cut short, and an object or an array opens only where a value may. */
const TOKEN = /\s*(?:"[^"\\\n]*(?:\\.[^"\\\n]*)*"?|[-+.\deE,:]|true|false|null|(?<=^|[:,[]\s*)([{[])|([}\]]))/gy;
/** Extracts the kind from the start of a JSON object that could not be parsed. */
const LEADING_KIND = /^[^{]*(?<!": ?)\{(?:"apiVersion":"[^"]*",)?"kind":"(?!List")(\w+?)(?:List)?"/;
const BROKEN = "is not valid JSON: an object is cut short, has lost its start, or is in CSV";

export function* search(value: unknown, place: Place, sought: Sought): Iterable<Found> {
  const { path, item, list } = place;
  if (value === undefined || path.length > MAX_DEPTH) return;
  // The API server leaves the kind out of the items of a PodList.
  const kind = typeof list?.kind === "string" && /^(\w+)List$/.exec(list.kind)?.[1];
  const object = isFields(value) && (kind && !value.kind ? { apiVersion: list.apiVersion, ...value, kind } : value);

  if (Array.isArray(value) || (value === null && path.at(-1) === "items")) {
    if (!value?.length && (path.length === 0 || list)) yield place;
    for (const [at, inner] of (value ?? []).entries()) {
      yield* search(inner, { path: [...path, at], item: list || !item ? at + 1 : item, list }, sought);
    }
  } else if (object && object.type === "BOOKMARK") {
    yield place;
  } else if (object && sought.isManifest(object)) {
    yield { ...place, object };
  } else if (list?.kind === "List" && !(object && object.kind)) {
    yield { ...place, flaw: NO_KIND };
  } else if (object) {
    for (const [key, inner] of Object.entries(object)) {
      yield* search(inner, { path: [...path, key], item, list: key === "items" ? object : undefined }, sought);
    }
  } else if (typeof value === "string") {
    const { values, rest } = jsonIn(value);
    for (const inner of values) yield* search(inner, { path: [...path, ""], item }, sought);
    // Report the unparsed remainder if it looks like a fragment of a wanted object.
    const kind = LEADING_KIND.exec(rest)?.[1];
    const isWanted = kind ? sought.matches({ kind, metadata: {} }) : KUBERNETES_FIELD.test(rest);
    if (isWanted) yield { ...place, flaw: BROKEN };
  }
}

/** Extracts the JSON values from a log entry. `rest` is the entry with each value replaced by `{}`. */
function jsonIn(text: string): { values: unknown[]; rest: string } {
  const values: unknown[] = [];
  let rest = "";
  for (let at = text.search(EMBEDDED); at >= 0; at = text.search(EMBEDDED)) {
    const { value, length } = firstValueOf(text.slice(at));
    values.push(value);
    rest += value ? `${text.slice(0, at)}{}` : text.slice(0, at + length);
    text = text.slice(at + length);
  }
  return { values, rest: rest + text };
}

/** Parses the JSON value at the start of a text. If it is invalid, `length` says where the JSON-like text ends. */
function firstValueOf(text: string): { value?: unknown; length: number } {
  let [length, depth] = [0, 0];
  for (const [token, opens, closes] of text.matchAll(TOKEN)) {
    length += token.length;
    depth += opens ? 1 : closes ? -1 : 0;
    if (depth === 0) break;
  }
  try {
    return { value: JSON.parse(text.slice(0, length)), length };
  } catch {
    return { length };
  }
}
