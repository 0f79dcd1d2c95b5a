/** Characters that can control a terminal, and that `JSON.stringify` does not escape. */
const UNESCAPED = /[\x7f-\x9f\p{Zl}\p{Zp}\p{Bidi_Control}]/gu;

/** Escapes those characters as `\uXXXX`. That is valid only if they all occur inside double-quoted strings. */
export function escaped(text: string): string {
  return text.replace(UNESCAPED, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** An array with one item to a line, which suits grep as well as jq. */
export function* jsonArray(items: readonly object[]): Iterable<string> {
  yield items.length === 0 ? "[]" : "[";
  for (const [at, item] of items.entries())
    yield `  ${escaped(JSON.stringify(item))}${at < items.length - 1 ? "," : ""}`;
  if (items.length > 0) yield "]";
}
