/** Part of a text, from `start` up to but not including `end`. */
export interface Span {
  start: number;
  end: number;
}

/** A place where a text names an object. */
export interface Reference extends Span {
  kind: string;
  group?: string;
  /** Undefined if the text gives only a name, which is then looked up among the pods on the Event's node. */
  namespace?: string;
  name: string;
  /** The match is too uncertain to become a target, but it is still redacted from other tenants' mirrors. */
  mentionOnly?: boolean;
  /** The text mentions the object, but says that it is not the cause of the problem. */
  blameless?: boolean;
  /** For a name without a namespace: the namespaces that the text lists separately, one of which it must be in. */
  within?: ReadonlySet<string>;
  /**
   * For an entry of a list: the only spans that this object's mirror shows, usually the opening words and the entry.
   */
  excerpt?: readonly Span[];
  /** Words of our own that follow the excerpt, in place of text that no tenant may read. */
  remark?: string;
}

/** One of a policy's `find.patterns`, compiled. */
export interface Pattern {
  /** Finds the pattern's matches. It stops at one more than the limit on targets, so callers can detect the excess. */
  read: (text: string) => Reference[];
  instructions: number;
}
