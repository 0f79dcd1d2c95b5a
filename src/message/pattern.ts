/** Compiles and runs the RE2 expressions in a policy's `find.patterns`. */
import { RE2JS, RE2JSException } from "re2js";
import { LIMITS } from "../api/limits.ts";
import type { Pattern, Reference } from "../api/reference.ts";
import { CERTAINLY_QUICK, withinMs } from "./watchdog.ts";

export class InvalidPatternError extends Error {
  override readonly name = "InvalidPatternError";
}

export class PatternTooSlowError extends Error {
  override readonly name = "PatternTooSlowError";

  constructor() {
    super(`find.patterns took over the limit of ${LIMITS.patternMs} ms; avoid a .* that can run past the next match`);
  }
}

/** Runs every pattern under a timeout. RE2 finds one match in linear time, but finding all of them can be quadratic. */
export function readAll(patterns: readonly Pattern[], text: string): Reference[][] {
  const work = (): Reference[][] => patterns.map(({ read }) => read(text));
  const instructions = patterns.reduce((sum, pattern) => sum + pattern.instructions, 0);
  if (instructions * text.length ** 2 < CERTAINLY_QUICK) return work();
  const references = withinMs(LIMITS.patternMs, work);
  if (!references) throw new PatternTooSlowError();
  return references;
}

export function compilePattern(regex: string, kind: string, group?: string): Pattern {
  let compiled: RE2JS | undefined = compileRegex(regex);
  const groups = compiled.namedGroups();
  if (!("name" in groups)) throw new InvalidPatternError("must have a group called name");
  const qualified = "namespace" in groups;
  if (!qualified && kind !== "Pod") {
    throw new InvalidPatternError(
      `must have a group called namespace: only a Pod can be found by name alone, not ${kind}`,
    );
  }

  const read = (text: string): Reference[] => {
    // A timeout can leave the expression's caches corrupt. So it is kept for reuse only if this run finishes.
    const expression = compiled ?? compileRegex(regex);
    compiled = undefined;
    const references: Reference[] = [];
    const matcher = expression.matcher(text);
    while (references.length <= LIMITS.targetsPerSource && matcher.find()) {
      references.push({
        kind,
        group,
        namespace: (qualified ? matcher.group("namespace") : null) ?? undefined,
        name: matcher.group("name") ?? "",
        start: matcher.start(),
        end: matcher.end(),
      });
    }
    compiled = expression;
    return references;
  };
  return { read, instructions: compiled.programSize() };
}

export function compileRegex(regex: string): RE2JS {
  let compiled: RE2JS;
  try {
    compiled = RE2JS.compile(regex);
  } catch (cause) {
    if (!(cause instanceof RE2JSException)) throw cause;
    throw new InvalidPatternError(`is not an RE2 expression: ${cause.message.replace("error parsing regexp: ", "")}`, {
      cause,
    });
  }
  if (compiled.programSize() > LIMITS.patternInstructions) {
    throw new InvalidPatternError(
      `compiles to more than ${LIMITS.patternInstructions} instructions; use + or * in place of large repeat counts`,
    );
  }
  return compiled;
}
