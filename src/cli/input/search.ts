/** The one rule for finding objects: look inside everything that is not itself a manifest, strings of JSON too. */
import { jsonPieces } from "./json.ts";

export type Fields = Record<string, unknown>;

export interface Place {
  path: PropertyKey[];
  /** For what is in a List or an array: the item's number, counting from 1. */
  item?: number;
  /** For an item itself: its List's kind, and API version. */
  list?: Fields;
}

/** A manifest, a flaw, or neither: a List with no items or a watch's bookmark, which is sound but says nothing. */
export type Found = Place & { object?: Fields; flaw?: string };

/** Deeper than any log wraps an object. */
const MAX_DEPTH = 16;

export function isFields(value: unknown): value is Fields {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function* search(value: unknown, place: Place, isManifest: (object: Fields) => boolean): Iterable<Found> {
  const { path, item, list } = place;
  if (path.length > MAX_DEPTH) return;
  const object = isFields(value) ? withKindOf(list, value) : undefined;
  const items = object && "items" in object ? (object.items ?? []) : value;

  if (Array.isArray(items)) {
    if (items.length === 0 && (path.length === 0 || object?.kind)) yield place;
    for (const [at, inner] of items.entries()) {
      const innerPath = object ? [...path, "items", at] : [...path, at];
      yield* search(inner, { path: innerPath, item: object || !item ? at + 1 : item, list: object }, isManifest);
    }
  } else if (object?.type === "BOOKMARK") {
    yield place;
  } else if (object && (isManifest(object) || (list?.kind === "List" && object.kind))) {
    yield { ...place, object };
  } else if (list?.kind === "List") {
    yield { ...place, flaw: "is not a Kubernetes object, since it has no kind" };
  } else if (object) {
    for (const [key, inner] of Object.entries(object)) yield* search(inner, { path: [...path, key], item }, isManifest);
  } else if (typeof value === "string" && value.includes("{")) {
    for (const piece of jsonPieces(value)) {
      if (piece.flaw) yield { ...place, flaw: piece.flaw };
      yield* search(piece.value, { path: [...path, ""], item }, isManifest);
    }
  }
}

/** The API server leaves the kind out of the items of a PodList. */
function withKindOf(list: Fields | undefined, item: Fields): Fields {
  const kind = typeof list?.kind === "string" && /^(\w+)List$/.exec(list.kind)?.[1];
  return kind && !item.kind ? { apiVersion: list.apiVersion, ...item, kind } : item;
}
