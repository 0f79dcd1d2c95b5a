import type { Reporter } from "../../src/api/reporter.ts";

/** Keeps what it is told, in a form that is short to compare. */
export function fakeReporter() {
  const [outcomes, errors, watchEnds]: [string[], string[], string[]] = [[], [], []];
  const reporter: Reporter = {
    outcome: ({ target }, { outcome }) => void outcomes.push(target ? `${target.name} ${outcome}` : outcome),
    error: (_, error, namespace) => void errors.push([namespace, (error as Error).message].filter(Boolean).join(": ")),
    watchEnded: (_, reason) => void watchEnds.push(reason),
    lag: () => undefined,
    log: () => undefined,
  };
  return { reporter, outcomes, errors, watchEnds };
}
