/** The variable `event` of a CEL expression: the core/v1 Event, in which what is absent reads as empty. */
import type { CoreEvent } from "../api/source.ts";

interface Fields {
  [field: string]: keyof typeof EMPTY | Fields;
}

const EMPTY = { string: "", int: 0n, "map<string, string>": {} };

const strings = (...fields: string[]): Fields => Object.fromEntries(fields.map((field) => [field, "string"]));

const REFERENCE = strings("apiVersion", "kind", "namespace", "name", "uid", "resourceVersion", "fieldPath");

export const EVENT_FIELDS: Fields = {
  ...strings("reason", "type", "message", "action", "reportingComponent", "reportingInstance"),
  ...strings("firstTimestamp", "lastTimestamp", "eventTime"),
  metadata: {
    ...strings("name", "namespace", "uid", "resourceVersion", "creationTimestamp"),
    labels: "map<string, string>",
    annotations: "map<string, string>",
  },
  involvedObject: REFERENCE,
  related: REFERENCE,
  source: strings("component", "host"),
  count: "int",
  series: { count: "int", lastObservedTime: "string" },
};

export function withEveryField(event: CoreEvent): object {
  return filled(event, EVENT_FIELDS);
}

function filled(object: unknown, fields: Fields): object {
  const entries = Object.entries(fields).map(([field, type]): [string, unknown] => {
    const value = (object as Record<string, unknown> | null | undefined)?.[field];
    if (typeof type === "object") return [field, filled(value, type)];
    return [field, typeof value === "number" ? BigInt(Math.trunc(value)) : (value ?? EMPTY[type])];
  });
  return Object.fromEntries(entries);
}

/** For `has`. The API server writes a time that is not set as null, and some texts as "". */
export function withoutEmptyFields(event: CoreEvent): object {
  return JSON.parse(
    JSON.stringify(event, (_, value: unknown) => (value === "" ? undefined : (value ?? undefined))),
  ) as object;
}
