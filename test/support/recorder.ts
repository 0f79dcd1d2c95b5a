import type { Recorder } from "../../src/api/recorder.ts";

/** Keeps what it is told, in a form that is short to compare. */
export function fakeRecorder() {
  const [outcomes, errors, watchEnds]: [string[], string[], string[]] = [[], [], []];
  const recorder: Recorder = {
    outcome: ({ target }, { outcome }) => void outcomes.push(target ? `${target.name} ${outcome}` : outcome),
    error: (_, error, namespace) => void errors.push([namespace, (error as Error).message].filter(Boolean).join(": ")),
    watchEnded: (_, reason) => void watchEnds.push(reason),
    lag: () => undefined,
    log: () => undefined,
  };
  return { recorder, outcomes, errors, watchEnds };
}
