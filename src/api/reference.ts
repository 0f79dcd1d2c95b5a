/** Part of a text, from `start` up to but not including `end`. */
export interface Span {
  start: number;
  end: number;
}

/** A place where a text names an object. */
export interface Reference extends Span {
  kind: string;
  group?: string;
  /** Absent for a bare name, which only the pods on the subject's node can resolve. */
  namespace?: string;
  name: string;
  /** Kept from other tenants like any reference, but not sure enough to make a target. */
  mentionOnly?: boolean;
  /** The text names it as one that is not at fault. */
  blameless?: boolean;
  /** For a bare name in a list of distinct pods: the namespaces that the text says they are in. */
  within?: ReadonlySet<string>;
  /** For an entry of an emitter's list: the lead-in and the entry, which are all that its object gets to read. */
  excerpt?: readonly Span[];
}

/** One of a policy's `find.patterns`, compiled. */
export interface Pattern {
  /** Stops one match past the limit on targets. */
  read: (text: string) => Reference[];
  instructions: number;
}
