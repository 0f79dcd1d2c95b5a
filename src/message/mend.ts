/** Makes a sentence of what redaction has left of one. */

const CLOSER_OF: Partial<Record<string, string>> = { "(": ")", "[": "]", "{": "}", "“": "”" };
const BRACKET = /[()[\]{}“”]/g;

/** What led up to the reference that is gone: a separator, a conjunction, or an opening bracket or quote. */
const LOOSE_END = /(?:[ ,;:|&+=([{<“‘«\\]|\\[nrt]|(?<= )(?:and|or|-+>?|=>)|(?<=[ ,=([{\\])["'`])$/;
const LONGEST_LOOSE_END = 8;

export function mended(text: string): string {
  return balanced(withoutLooseEnd(text)).trim();
}

function withoutLooseEnd(text: string): string {
  for (let end = text.length; ;) {
    const loose = LOOSE_END.exec(text.slice(Math.max(0, end - LONGEST_LOOSE_END), end));
    if (!loose) return text.slice(0, end);
    end -= loose[0].length;
  }
}

/** Closes what is open, so that one item of a list reads like a list of one. Drops what closes nothing. */
function balanced(text: string): string {
  const awaited: string[] = [];
  const kept = text.replace(BRACKET, (bracket) => {
    const closer = CLOSER_OF[bracket];
    if (closer) awaited.push(closer);
    else if (awaited.at(-1) === bracket) awaited.pop();
    else return "";
    return bracket;
  });
  return kept + awaited.reverse().join("");
}
