/**
 * Declares the CEL variable `event`, which is the core/v1 Event. As with protocol buffers, an absent field reads as its
 * empty value, while `has()` and optional selection (`.?`) still report it as absent.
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

/** The CEL value of the Event or of an object nested in it. The map contains only the fields that are set. */
abstract class Struct extends Map<string, unknown> {
  abstract emptyValueOf(field: string): unknown;
}

/** Registers a CEL type and its nested types. Returns a function that converts a JSON object to that type. */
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

  // cel-js identifies a value's type by its class, so each type needs its own.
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
      // The API server writes null for an unset time, and "" for some unset strings.
      if ((value ?? "") !== "") struct.set(field, convert(value));
    }
    return struct;
  };
}

/** Declares `event`, and returns a function that converts an Event to the variable's value. */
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

/**
 * Patches a type-checked expression so that `a.b` and `has(a.b.c)` work if `b` is absent. In cel-js both would throw.
 */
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
