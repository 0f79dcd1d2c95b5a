/** Past one of these, the input is refused with an outcome or an error that names it. */
export const LIMITS = {
  messageBytes: 256 * 1024,
  targetsPerSource: 1000,
  patternsPerPolicy: 32,
  patternLength: 1024,
  /** Matching costs the text's length times this, and counted repeats make a large program of a short pattern. */
  patternInstructions: 4096,
  /** For all of a policy's patterns on one text. */
  patternMs: 500,
  /** What the operator keeps of a pod's labels, and the largest selector of a budget that it reads, for holds. */
  labelBytes: 4096,
  selectorBytes: 16 * 1024,
  /** Of the budgets that overlap on one pod, so many count as holders. */
  budgetsPerPod: 16,
  expressionLength: 1024,
  /** For `source.when` on one Event. */
  expressionMs: 250,
  /** Each may cost a request. The rest of a text's `a/b` are taken for other tenants' without asking. */
  namespaceLookupsPerText: 16,
  /** What follows this many `a/b` is shown to nobody. */
  pairsPerText: 4096,
  fileBytes: 256 * 1024 * 1024,
} as const;
