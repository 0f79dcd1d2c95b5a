/**
 * Limits the size of the values that a CEL expression computes. The timeout in watchdog.ts cannot interrupt a single
 * native call, such as one string search, so no call may get an input large enough to be slow.
 *
 * cel-js limits only an expression's text and has no public hook into evaluation, so this file wraps the private
 * `evaluate` of its AST nodes. That is why package.json pins its exact version.
 */
import type { ASTNode } from "@marcbachmann/cel-js";

/** The total characters and list items that one evaluation may compute. This is eight times the longest message. */
const MAX_COMPUTED = 2 * 1024 * 1024;
/** The longest string that an expression may search for (the "needle"). Any `namespace/name` fits. */
export const MAX_NEEDLE = 320;
const MAX_SEPARATOR = 16;

/** String functions whose worst-case time is the length of the text times the length of the needle. */
const SEARCHES = ["contains", "indexOf", "lastIndexOf", "split"];

type Evaluate = (evaluator: unknown, node: unknown, context: unknown) => unknown;

/** The private fields through which cel-js evaluates an AST node. */
interface Runnable {
  evaluate: Evaluate;
  meta: { evaluate: Evaluate; alternate?: { evaluate: Evaluate }; macro?: { evaluate: Evaluate } };
}

export function errorAt({ range }: ASTNode, message: string): Error {
  return Object.assign(new Error(message), { range });
}

export function needleOf(node: ASTNode): ASTNode | undefined {
  return node.op === "rcall" && SEARCHES.includes(node.args[0]) ? node.args[2][0] : undefined;
}

/**
 * Adds the size checks to a type-checked expression. Returns a function to call before each evaluation, to reset them.
 */
export function bound(nodes: readonly ASTNode[]): () => void {
  let computed = 0;
  const limits = new Map<ASTNode, ((value: unknown) => void)[]>();
  const limit = (node: ASTNode | undefined, most: number, what: string, size = lengthOf): void => {
    if (!node) return;
    const check = (value: unknown): void => {
      if (size(value) > most) throw errorAt(node, `${what} is over the limit of ${most} characters`);
    };
    limits.set(node, [...(limits.get(node) ?? []), check]);
  };

  for (const node of nodes) {
    if (["+", "call", "rcall"].includes(node.op)) {
      limit(node, MAX_COMPUTED, "what it computes", (value) => (computed += lengthOf(value)));
    }
    limit(needleOf(node), MAX_NEEDLE, "the text to search for");
    if (node.op === "rcall" && node.args[0] === "join") {
      limit(node.args[1], MAX_COMPUTED, "the list to join", lengthOfItems);
      limit(node.args[2][0], MAX_SEPARATOR, "the separator");
    }
  }
  for (const [node, checks] of limits) watch(node as unknown as Runnable, checks);
  return () => (computed = 0);
}

function watch(node: Runnable, checks: readonly ((value: unknown) => void)[]): void {
  const { alternate, macro, evaluate } = node.meta;
  const inner = alternate ?? macro;
  node.evaluate = (evaluator, _, context): unknown => {
    const value = inner ? inner.evaluate(evaluator, inner, context) : evaluate(evaluator, node, context);
    for (const check of checks) check(value);
    return value;
  };
}

function lengthOf(value: unknown): number {
  return typeof value === "string" || Array.isArray(value) || value instanceof Uint8Array ? value.length : 0;
}

function lengthOfItems(list: unknown): number {
  return Array.isArray(list) ? list.reduce((sum: number, item) => sum + lengthOf(item), 0) : 0;
}
