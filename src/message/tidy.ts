/** Fixes the punctuation of a message after redaction has cut other tenants' parts out of it. */

/** Shown where words were removed from the middle of a sentence. */
const MARK = "[...]";

const CLOSER_OF: Partial<Record<string, string>> = { "(": ")", "[": "]", "{": "}", "“": "”" };
const BRACKET_OR_QUOTE = /[()[\]{}“”'`]|\\?"/g;

/** Trailing text that introduced a removed reference: a separator, a conjunction, or an opening bracket or quote. */
const LOOSE_END = /(?:[ ,;:|&+([{<“‘«\\•]|=>?|\\[nrt]|-+>|(?<= )(?:and|or|-+|\*)|(?<=[ ,:=([{\\])["'`])$/;
/** An opening bracket or quote, plain or escaped. */
const OPENER = /(?:[([{<“‘«\\]|(?<=^|[ ,:=([{\\])["'`]|(?:\\u00|\\x|%)(?:2[27]|3[cC]))$/;
const OPENER_OR_SPACE = new RegExp(`${OPENER.source}| $`);
const LONGEST_LOOSE_END = 8;

/** The end of a list's item or of a sentence. */
const SEPARATOR = /(?:[,;|&•.!?]|[-=]>|\\[nrt]| (?:and|or|-+|[+*]))$/;
/**
 * A colon or parenthesis that opens an aside, which can be cut unmarked. After a word such as "by", the sentence needs
 * it.
 */
const ASIDE = /(?<!\b(?:by|because|with|for|on|in|of|to|from|is|are) ?)(?::[ ([{"]{0,32}|\()$/;
/** How many characters at the end of a text these patterns examine. */
const END = 64;

/** Describes a stretch of text that redaction removed. */
export interface Cut {
  /** The removed text that follows the last object name in it. */
  ending: string;
  /** True if only spaces, quotes or a bracketed remark separate the removed text from the previous object name. */
  followsName: boolean;
  /** True if the removed text is the first items of a list of a known kind, and more text follows. */
  isItems: boolean;
}

/** Whether the text after a name does no more than lead to the next item of a list. */
export function isBetweenItems(text: string): boolean {
  return text.length < 2 * END && /^[\\"'`”’>)\]]*(?: ?\([^()]*\)| ?\[[^[\]]*\])? *[\\"'`“‘<([]*$/.test(text);
}

/** Appends `[...]` to the text kept so far, unless the cut falls at a list separator or at the end of a sentence. */
export function withCut(kept: string, { ending, followsName, isItems }: Cut): string {
  const end = kept.slice(-END);
  const words = without(OPENER_OR_SPACE, end);
  const isClean = !words || followsName || SEPARATOR.test(words) || ASIDE.test(end) || ASIDE.test(words);
  if (isClean || (isItems && endsItem(ending))) return kept;
  return `${without(OPENER, kept)}${MARK} `;
}

function endsItem(ending: string): boolean {
  const words = without(OPENER_OR_SPACE, ending.slice(-END));
  return SEPARATOR.test(words) || isBetweenItems(ending);
}

export function tidied(text: string): string {
  return balanced(without(LOOSE_END, text)).trim();
}

function without(ending: RegExp, text: string): string {
  for (let end = text.length; ;) {
    const loose = ending.exec(text.slice(Math.max(0, end - LONGEST_LOOSE_END), end));
    if (!loose) return text.slice(0, end);
    end -= loose[0].length;
  }
}

/** Closes any open brackets and quotes and drops unmatched closing ones, so that `[a/x` becomes `[a/x]`. */
function balanced(text: string): string {
  const awaited: string[] = [];
  const kept = text.replace(BRACKET_OR_QUOTE, (sign, at: number) => {
    const [before, after] = [text[at - 1] ?? " ", text[at + sign.length] ?? " "];
    const isApostrophe = sign === "'" && /\w/.test(before) && (/\w/.test(after) || awaited.at(-1) !== sign);
    if (isApostrophe) return sign;
    const opensQuote = /["'`]/.test(sign) && /[ ,:=/([{<"]/.test(before) && after !== " ";
    const closer = CLOSER_OF[sign] ?? (opensQuote ? sign : undefined);
    if (awaited.at(-1) === sign) awaited.pop();
    else if (closer) awaited.push(closer);
    else return "";
    return sign;
  });
  return kept + awaited.reverse().join("");
}
