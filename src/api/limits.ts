/** Limits on untrusted input. The doc comment of each entry is copied into docs/reference.md. */
export const LIMITS = {
  /** The message of an Event. */
  messageBytes: 256 * 1024,
  /** The targets of one Event. */
  targetsPerSource: 1000,
  /** The mirrors waiting to be written in one namespace. Any more are `Shed`. */
  waitingMirrorsPerNamespace: 15_000,
  /** The mirrors waiting to be written in all namespaces. Beyond this, the namespace with the most is `Shed` first. */
  waitingMirrors: 30_000,
  /** The patterns in a policy. */
  patternsPerPolicy: 32,
  /** The characters in a pattern. */
  patternLength: 1024,
  // Matching takes time in proportion to this. A short pattern with counted repeats, such as x{1000}, can be large.
  /** The instructions that a pattern compiles to. */
  patternInstructions: 4096,
  /** The time for a policy's patterns on one Event. */
  patternMs: 500,
  /** The labels cached for one pod. If a hold depends on the rest, it is not reported and a warning is logged. */
  labelBytes: 4096,
  /** The requests and scheduling constraints cached for one pod. Beyond this, its node is never `Underutilized`. */
  schedulingBytes: 2048,
  /** The selector of a PDB. The operator does not judge a PDB with a larger one, and ends none of its holds. */
  selectorBytes: 16 * 1024,
  /** The PDBs that are reported as holders when several select the same pod. */
  budgetsPerPod: 16,
  /** The characters in `source.when`. */
  expressionLength: 1024,
  /** The time for `source.when` on one Event. */
  expressionMs: 250,
  /** The words in a message that redaction looks up to see if they are namespaces. Any more are assumed to be. */
  namespaceLookupsPerText: 16,
  /** The `a/b` pairs in a message. Any text after the last one is left out of every mirror. */
  pairsPerText: 4096,
  /** A file of JSON given to a command. */
  jsonFileBytes: 4 * 1024 * 1024 * 1024,
  /** A file that is not JSON, or a single object within a JSON file. Lists and arrays are streamed. */
  otherFileBytes: 256 * 1024 * 1024,
} as const;
