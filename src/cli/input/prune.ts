/** Imitates what the API server does before validating an object: it drops null fields and rejects unknown ones. */
import { fieldName, type Problem } from "../../api/policy.ts";
import { isFields } from "./piece.ts";
import { nearest } from "./problems.ts";

/** The part of a JSON Schema that lists the allowed fields. */
export interface Schema {
  properties?: Record<string, Schema>;
  items?: Schema;
  nullable?: boolean;
}

/** Returns a copy without unknown fields or nulls that the schema does not keep, and calls `onUnknown` for each unknown one. */
export function prune(root: unknown, rootSchema: Schema, onUnknown: (problem: Problem) => void): unknown {
  const walk = (value: unknown, { properties, items }: Schema, path: PropertyKey[]): unknown => {
    if (items && Array.isArray(value)) return value.map((item, at) => walk(item, items, [...path, at]));
    if (!isFields(value)) return value;

    const kept = Object.entries(value).flatMap(([key, field]): [string, unknown][] => {
      if (properties && !Object.hasOwn(properties, key)) {
        onUnknown({ path: [...path, key], message: `is not a field; ${advice(key, properties, rootSchema)}` });
        return [];
      }
      const inner = properties?.[key];
      return field === null && !inner?.nullable ? [] : [[key, inner ? walk(field, inner, [...path, key]) : field]];
    });
    return Object.fromEntries(kept);
  };
  return walk(root, rootSchema, []);
}

/** Suggests a fix for an unknown field, which is usually misspelt or indented wrongly. */
function advice(key: string, properties: object, root: Schema): string {
  const siblings = Object.keys(properties);
  const homes = pathsOf(root, []).filter((path) => path.at(-1) === key);
  const guess = nearest(key, siblings) ?? homes.map(fieldName).join(" or ");
  return guess ? `did you mean ${guess}?` : `the fields here are ${siblings.join(", ")}`;
}

function pathsOf({ properties = {} }: Schema, path: string[]): string[][] {
  return Object.entries(properties).flatMap(([key, inner]) => [[...path, key], ...pathsOf(inner, [...path, key])]);
}
