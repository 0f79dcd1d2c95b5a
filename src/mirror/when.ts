/** `source.when`. It may be slow, so unlike the rest of `source` it is judged by a worker, and never on the watch. */
import type { Verdict } from "../api/outcomes.ts";
import type { Policy } from "../api/policy.ts";
import type { Source } from "../api/source.ts";
import { ExpressionFailedError } from "../message/expression.ts";

/** Policies with the same expression share one run of it. */
const results = new WeakMap<Source, Map<string | undefined, boolean | Verdict>>();

/** A verdict if the expression fails on this Event. */
export function passesWhen(source: Source, { when, spec }: Policy): boolean | Verdict {
  if (!when) return true;
  let byExpression = results.get(source);
  if (!byExpression) results.set(source, (byExpression = new Map<string | undefined, boolean | Verdict>()));
  let result = byExpression.get(spec.source.when);
  if (result === undefined) byExpression.set(spec.source.when, (result = evaluate(when, source)));
  return result;
}

function evaluate(when: NonNullable<Policy["when"]>, { event }: Source): boolean | Verdict {
  try {
    return when(event);
  } catch (error) {
    if (!(error instanceof ExpressionFailedError)) throw error;
    return { outcome: "ExpressionFailed", why: `source.when: ${error.message}` };
  }
}
