/** Compiles and evaluates a policy's `source.when`, which is a CEL expression about an Event. */
import { Environment, type ASTNode } from "@marcbachmann/cel-js";
import type { RE2JS } from "re2js";
import { LIMITS } from "../api/limits.ts";
import type { CoreEvent } from "../api/source.ts";
import { bound, errorAt, MAX_NEEDLE, needleOf } from "./expression-bounds.ts";
import { allowAbsentFields, declareEvent, type Evaluator } from "./expression-event.ts";
import { compileRegex, InvalidPatternError } from "./pattern.ts";
import { cutToBytes, printable, weightOf } from "./text.ts";
import { CERTAINLY_QUICK, withinMs } from "./watchdog.ts";

export class InvalidExpressionError extends Error {
  override readonly name = "InvalidExpressionError";
}

export class ExpressionFailedError extends Error {
  override readonly name = "ExpressionFailedError";
}

interface Program {
  run: (event: CoreEvent) => unknown;
  /** The estimated steps for each character of the Event. Infinity if the expression can take more than linear time. */
  cost: number;
  resetBounds: () => void;
}

/** The argument that cel-js passes to a macro. */
interface Call {
  receiver: ASTNode | null;
  args: [ASTNode, ...ASTNode[]];
}

interface Checker {
  check: (node: ASTNode, context: unknown) => { name: string };
  getType: (name: string) => unknown;
}

/** The calls that can take more than linear time. */
const UNBOUNDED = ["all", "exists", "exists_one", "filter", "map", "bind", "duration", "join", "lastIndexOf"];
const ERROR_BYTES = 300;

let language: { environment: Environment; toVariable: (event: CoreEvent) => unknown } | undefined;

export function compileExpression(expression: string): (event: CoreEvent) => boolean {
  let compiled: Program | undefined = compile(expression);
  return (event) => {
    // A timeout can leave the program's caches corrupt. So it is kept for reuse only if this evaluation finishes.
    const program = compiled ?? compile(expression);
    compiled = undefined;
    const work = (): boolean => {
      program.resetBounds();
      try {
        return program.run(event) === true;
      } catch (cause) {
        compiled = program;
        throw new ExpressionFailedError(describe(cause, expression), { cause });
      }
    };
    const isQuick = program.cost * weightOf(event) < CERTAINLY_QUICK;
    const result = isQuick ? work() : withinMs(LIMITS.expressionMs, work);
    if (result === undefined) throw new ExpressionFailedError(`took over the limit of ${LIMITS.expressionMs} ms`);
    compiled = program;
    return result;
  };
}

function compile(expression: string): Program {
  const { environment, toVariable } = (language ??= newLanguage());
  try {
    const parsed = environment.parse(expression);
    const { error, type = "" } = parsed.check();
    if (error) throw error;
    if (type !== "bool") throw new Error(`it must give a bool, and gives ${type}`);

    const nodes = nodesIn(parsed.ast);
    allowAbsentFields(nodes);
    const cost = nodes.reduce((sum, node) => sum + costOf(node), 0);
    return { run: (event): unknown => parsed({ event: toVariable(event) }), cost, resetBounds: bound(nodes) };
  } catch (cause) {
    throw new InvalidExpressionError(`does not compile: ${describe(cause, expression)}`, { cause });
  }
}

function newLanguage(): NonNullable<typeof language> {
  // The `matches` of cel-js uses backtracking regular expressions and cannot be redefined. But a macro intercepts every
  // call with its name, whatever receiver type it declares, so these two route all calls to RE2.
  const environment = new Environment({ enableOptionalTypes: true })
    .registerFunction("bytes.matches(ast): bool", matchesMacro)
    .registerFunction("matches(ast, ast): bool", matchesMacro);
  return { environment, toVariable: declareEvent(environment) };
}

function matchesMacro({ receiver, args }: Call): object {
  const [text, regex = text] = receiver ? [receiver, ...args] : args;
  const literal = literalRegex(regex);
  return {
    async: false,
    typeCheck(checker: Checker, _: unknown, context: unknown): unknown {
      const wrong = [text, regex].find((node) => !["string", "dyn"].includes(checker.check(node, context).name));
      if (wrong) throw errorAt(wrong, "matches takes strings");
      return checker.getType("bool");
    },
    evaluate(evaluator: Evaluator, _: unknown, context: unknown): boolean {
      const stringOf = (node: ASTNode): string => {
        const value = evaluator.run(node, context);
        if (typeof value !== "string") throw errorAt(node, "matches takes strings");
        return value;
      };
      return (literal ?? regexAt(regex, stringOf(regex))).matcher(stringOf(text)).find();
    },
  };
}

function literalRegex(node: ASTNode | undefined): RE2JS | undefined {
  return node?.op === "value" && typeof node.args === "string" ? regexAt(node, node.args) : undefined;
}

function regexAt(node: ASTNode, regex: string): RE2JS {
  if (regex.length > LIMITS.patternLength)
    throw errorAt(node, `the pattern has over ${LIMITS.patternLength} characters`);
  try {
    return compileRegex(regex);
  } catch (error) {
    throw error instanceof InvalidPatternError ? errorAt(node, `the pattern ${error.message}`) : error;
  }
}

function nodesIn(tree: unknown): ASTNode[] {
  if (Array.isArray(tree)) return tree.flatMap(nodesIn);
  if (typeof tree !== "object" || tree === null || !("op" in tree)) return [];
  return [tree as ASTNode, ...nodesIn((tree as ASTNode).args)];
}

function costOf(node: ASTNode): number {
  if (node.op !== "call" && node.op !== "rcall") return 1;
  if (UNBOUNDED.includes(node.args[0])) return Infinity;
  const needle = needleOf(node);
  if (needle) return needle.op === "value" ? needle.end - needle.start : MAX_NEEDLE;
  if (node.args[0] !== "matches") return 1;
  return literalRegex(node.op === "call" ? node.args[1][1] : node.args[2][0])?.programSize() ?? Infinity;
}

/** Formats an error as in `Unknown variable: evnt, at line 1, column 9`. It may quote the Event, so it is sanitized. */
function describe(error: unknown, expression: string): string {
  const { message, summary = message, range } = error as Error & { summary?: string; range?: { start: number } };
  const what = printable(cutToBytes(summary, ERROR_BYTES));
  if (!range) return what;
  const lines = expression.slice(0, range.start).split("\n");
  return `${what}, at line ${lines.length}, column ${(lines.at(-1)?.length ?? 0) + 1}`;
}
