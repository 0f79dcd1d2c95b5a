/** The one rule for finding objects: look inside everything that is not itself a manifest, strings of JSON too. */
import { jsonPieces } from "./json.ts";

export type Fields = Record<string, unknown>;

export interface Place {
  path: PropertyKey[];
  /** For what is in a List or an array: the item's number, counting from 1. */
  item?: number;
  /** For a List's items: the List. */
  list?: Fields;
}

export interface Sought {
  matches: (object: Fields) => boolean;
  /** What shows that a scrap of JSON was part of such an object, however its quotes were escaped. */
  sign: RegExp;
}

/** A manifest, a flaw, or neither: an empty List or a watch's bookmark, which is sound but says nothing. */
export type Found = Place & { object?: Fields; flaw?: string };

export const NO_KIND = "is not a Kubernetes object, since it has no kind";

/** Deeper than any log wraps an object. */
const MAX_DEPTH = 16;

export function isFields(value: unknown): value is Fields {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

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
  } else if (object && sought.matches(object)) {
    yield { ...place, object };
  } else if (list?.kind === "List" && !(object && object.kind)) {
    yield { ...place, flaw: NO_KIND };
  } else if (object) {
    for (const [key, inner] of Object.entries(object)) {
      yield* search(inner, { path: [...path, key], item, list: key === "items" ? object : undefined }, sought);
    }
  } else if (typeof value === "string" && value.includes("{")) {
    for (const piece of jsonPieces(value, sought.sign, true)) {
      if (piece.flaw) yield { ...place, flaw: piece.flaw };
      yield* search(piece.value, { path: [...path, ""], item }, sought);
    }
  }
}
