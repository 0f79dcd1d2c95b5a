/**
 * Patterns and helpers shared by the presets, which are the built-in parsers of Event messages. They use JavaScript's
 * backtracking regular expressions on untrusted text. To keep matching linear, every repetition must be bounded, or be
 * unable to match the same text in two ways.
 */
import type { GroupKind } from "../../api/kinds.ts";
import type { Reference, Span } from "../../api/reference.ts";

export const NAMESPACE = "(?<namespace>[a-z0-9][-a-z0-9]{0,62})";
/** An object name. It ends in a letter or a digit, so that a trailing full stop or `...` is not part of it. */
export const NAME = "(?<name>[a-z0-9](?:[-a-z0-9.]{0,300}[a-z0-9])?)";
export const PAIR = `${NAMESPACE}/${NAME}`;
/** A position that is not in the middle of a name, a path or a label key. */
export const WORD_START = "(?<![-\\w./])";

/** Like `matchAll`, without copying the RegExp on each call. `regex` must be global, and must never match "". */
export function allMatches(text: string, regex: RegExp): RegExpExecArray[] {
  const found: RegExpExecArray[] = [];
  regex.lastIndex = 0;
  for (let match = regex.exec(text); match; match = regex.exec(text)) found.push(match);
  return found;
}

export function matches(text: string, regex: RegExp, kind: GroupKind): Reference[] {
  return allMatches(text, regex).map((match) => referenceAt(match, kind));
}

export function referenceAt(match: RegExpExecArray, kind: { kind: string; group?: string }): Reference {
  return {
    kind: kind.kind,
    group: kind.group,
    namespace: match.groups?.namespace,
    name: match.groups?.name ?? "",
    start: match.index,
    end: match.index + match[0].length,
  };
}

/** The items of a list that begins at `start`. Both expressions must be sticky. */
export function listAt(text: string, start: number, item: RegExp, separator: RegExp, kind: GroupKind): Reference[] {
  const items: Reference[] = [];
  for (let at = start; ; at = separator.lastIndex) {
    item.lastIndex = at;
    const match = item.exec(text);
    if (!match) return items;
    items.push(referenceAt(match, kind));
    separator.lastIndex = item.lastIndex;
    if (!separator.test(text)) return items;
  }
}

/**
 * Gives each reference in a list its excerpt: `leadIn` (the words before the list), and the text from that reference up
 * to the next one or to `end`, without the separator.
 */
export function asEntries(text: string, heads: Reference[], leadIn: Span, end: number): Reference[] {
  return heads.map((head, at) => ({
    ...head,
    excerpt: [leadIn, entrySpan(text, head.start, heads[at + 1]?.start ?? end)],
  }));
}

export function entrySpan(text: string, start: number, next: number): Span {
  let end = next;
  while (end > start && (text[end - 1] === " " || text[end - 1] === ",")) end--;
  return { start, end };
}

/** Go puts several errors in `[]`, but not a single one. Dropping the brackets gives both forms the same mirror. */
export function unbracketed(text: string, firstEntry: number): { leadIn: Span; end: number } {
  const bracketed = text[firstEntry - 1] === "[";
  return {
    leadIn: { start: 0, end: bracketed ? firstEntry - 1 : firstEntry },
    end: bracketed && text.endsWith("]") ? text.length - 1 : text.length,
  };
}
