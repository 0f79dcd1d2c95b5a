/**
 * The variable `event` of a CEL expression: the core/v1 Event. As in a protocol buffer, an absent field reads as empty,
 * while `has` and optionals tell that it is absent.
 */
import { Optional, type ASTNode, type Environment } from "@marcbachmann/cel-js";

interface Fields {
  [field: string]: keyof typeof EMPTY | Fields;
}

const EMPTY = { string: "", int: 0n, "map<string, string>": {} };

const strings = (...fields: string[]): Fields => Object.fromEntries(fields.map((field) => [field, "string"]));

const REFERENCE = strings("apiVersion", "kind", "namespace", "name", "uid", "resourceVersion", "fieldPath");

const EVENT_FIELDS: Fields = {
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

/** The Event or an object in it. Its entries are the fields that are set. */
abstract class Struct extends Map<string, unknown> {
  abstract emptyValueOf(field: string): unknown;
}

/** Registers the type and those of its fields. Returns what makes a value of it. */
function registerStruct(environment: Environment, name: string, fields: Fields): (object: unknown) => Struct {
  const declared: Record<string, string> = {};
  const converters = new Map<string, (value: unknown) => unknown>();
  for (const [field, type] of Object.entries(fields)) {
    if (typeof type === "object") {
      converters.set(field, registerStruct(environment, (declared[field] = `${name}.${field}`), type));
    } else {
      declared[field] = type;
      converters.set(field, (value) =>
        typeof value === "number" ? BigInt(Math.trunc(value)) : (value ?? EMPTY[type]),
      );
    }
  }

  // The library tells types apart by their classes.
  class OfThisType extends Struct {
    emptyValueOf(field: string): unknown {
      return converters.get(field)?.(undefined);
    }
  }
  environment.registerType(name, { ctor: OfThisType, fields: declared });

  return (object) => {
    const struct = new OfThisType();
    for (const [field, convert] of converters) {
      const value = (object as Record<string, unknown> | undefined)?.[field];
      // The API server writes a time that is not set as null, and some texts as "".
      if ((value ?? "") !== "") struct.set(field, convert(value));
    }
    return struct;
  };
}

/** Declares `event`, and returns what makes its value of an Event. */
export function declareEvent(environment: Environment): (event: object) => unknown {
  const convert = registerStruct(environment, "Event", EVENT_FIELDS);
  environment.registerVariable("event", "Event");
  return convert;
}

/**
 * The private fields through which cel-js selects a field and runs a macro. Its public interface cannot make an absent
 * field read as empty while `has()` is still false for it, so package.json pins its exact version.
 */
interface Internals {
  handle?: (object: unknown, field: string, ...rest: unknown[]) => unknown;
  meta: { macro: { evaluate: (evaluator: Evaluator, macro: unknown, context: unknown) => boolean } };
}

export interface Evaluator {
  run: (node: ASTNode, context: unknown) => unknown;
}

/** In the library, `a.b` and `has(a.b.c)` fail if `b` is absent. This changes the nodes of a checked expression. */
export function allowAbsentFields(nodes: readonly ASTNode[]): void {
  for (const node of nodes) {
    const internals = node as unknown as Internals;
    const { handle } = internals;
    if ((node.op === "." || node.op === "[]") && handle) {
      internals.handle = (object, field, ...rest): unknown =>
        (object instanceof Struct && !object.has(field) ? object.emptyValueOf(field) : undefined) ??
        handle(object, field, ...rest);
    } else if (node.op === "call" && node.args[0] === "has") {
      const [path] = node.args[1] as [ASTNode];
      internals.meta.macro.evaluate = (evaluator, _, context): boolean =>
        valueAt(path, evaluator, context) !== undefined;
    }
  }
}

/** Undefined if any step of the path is absent. */
function valueAt(path: ASTNode, evaluator: Evaluator, context: unknown): unknown {
  if (path.op !== "." && path.op !== ".?") {
    const root = evaluator.run(path, context);
    return root instanceof Optional ? root.orValue(undefined) : root;
  }
  const [parent, field] = [valueAt(path.args[0], evaluator, context), path.args[1]];
  if (parent instanceof Map) return parent.get(field);
  return typeof parent === "object" && parent ? Object.getOwnPropertyDescriptor(parent, field)?.value : undefined;
}
