/**
 * Caches the results of parsing one source, so that policies with the same settings parse its message only once. An
 * instance lasts for one reconcile. A WeakMap keyed by the source would hold the results until the next full garbage
 * collection, which costs more memory.
 */
import { getOrCompute } from "../api/collections.ts";
import type { Verdict } from "../api/outcomes.ts";
import type { MirrorPolicy } from "../api/policy.ts";
import type { Source } from "../api/source.ts";
import { ExpressionFailedError } from "../message/expression.ts";
import { scan, type Scan } from "../message/read.ts";
import { find, type Found } from "./find.ts";

export class Analysis {
  readonly #source: Source;
  readonly #byExpression = new Map<string | undefined, boolean | Verdict>();
  readonly #byFinders = new Map<string, Found | Verdict>();
  #scan?: Scan;

  constructor(source: Source) {
    this.#source = source;
  }

  /**
   * Evaluates `source.when`, and returns a verdict if the expression throws. This can be slow, so it runs in a worker
   * and not in the watch handler.
   */
  passesWhen({ when, spec }: MirrorPolicy): boolean | Verdict {
    if (!when) return true;
    return getOrCompute(this.#byExpression, spec.source.when, () => {
      try {
        return when(this.#source.event);
      } catch (error) {
        if (!(error instanceof ExpressionFailedError)) throw error;
        return { outcome: "ExpressionFailed", why: `source.when: ${error.message}` };
      }
    });
  }

  /** Returns the objects that the source names, or a verdict if the source exceeds a limit. */
  find(policy: MirrorPolicy): Found | Verdict {
    const scanned = (): Scan => (this.#scan ??= scan(this.#source.message));
    return getOrCompute(this.#byFinders, policy.finders, () => find(this.#source, policy, scanned));
  }
}
