/**
 * What has been worked out from one source. Policies that agree share it, so a hundred of them read a message once.
 * It lives for one reconcile: kept in a WeakMap on the source, it would survive until the next full collection.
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

  /** A verdict if `source.when` fails on this Event. It may be slow, so a worker asks this, and never the watch. */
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

  /** A verdict if the source is past a limit. */
  find(policy: MirrorPolicy): Found | Verdict {
    const scanned = (): Scan => (this.#scan ??= scan(this.#source.message));
    return getOrCompute(this.#byFinders, policy.finders, () => find(this.#source, policy, scanned));
  }
}
