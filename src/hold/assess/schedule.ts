/**
 * Reads the schedule of a NodePool budget as Karpenter does, with github.com/robfig/cron. That library refuses much
 * that croner accepts, such as L, 7 for Sunday and `sat-sun`, so we expand the fields and give croner only numbers.
 */
import { Cron } from "croner";

interface Field {
  min: number;
  max: number;
  /** The names of the values, from `min` on. */
  names?: string[];
}

const FIELDS: Field[] = [
  { min: 0, max: 59 },
  { min: 0, max: 23 },
  { min: 1, max: 31 },
  { min: 1, max: 12, names: "jan feb mar apr may jun jul aug sep oct nov dec".split(" ") },
  { min: 0, max: 6, names: "sun mon tue wed thu fri sat".split(" ") },
];
const MACRO = /^@(yearly|annually|monthly|weekly|daily|midnight|hourly)$/;
const TERM = /^(?:([*?])|(\w+)(?:-(\w+))?)(?:\/(\d+))?$/;
const EVERY_VALUE = /^[*?](\/0*1)?$/;

/** Undefined if Karpenter cannot read the schedule. */
export function parseSchedule(schedule: string): Cron | undefined {
  const words = schedule.trim().split(/\s+/);
  const fields = FIELDS.map((field, at) => expand(words[at] ?? "", field));
  const isValid = words.length === FIELDS.length && !fields.includes(undefined);
  const pattern = isValid ? fields.join(" ") : MACRO.exec(schedule.trim())?.[0].replace("midnight", "daily");
  return pattern === undefined ? undefined : new Cron(pattern, { timezone: "UTC" });
}

function expand(word: string, field: Field): string | undefined {
  const terms = word.split(",").filter(Boolean);
  const values = terms.map((term) => valuesOf(term, field));
  if (terms.length === 0 || values.some(({ length }) => length === 0)) return undefined;
  // A star must stay one: a day has to match both day fields if either is a star, and otherwise only one of them.
  return terms.some((term) => EVERY_VALUE.test(term)) ? "*" : values.flat().join(",");
}

/** Empty if the term is invalid. */
function valuesOf(term: string, { min, max, names = [] }: Field): number[] {
  const [, star, from, to, step] = TERM.exec(term.toLowerCase()) ?? [];
  const numberOf = (word = ""): number => {
    if (names.includes(word)) return min + names.indexOf(word);
    return /^\d+$/.test(word) ? Number(word) : NaN;
  };
  const first = star ? min : numberOf(from);
  // `10/7` means `10-max/7`.
  const last = to === undefined && (star ?? step) ? max : numberOf(to ?? from);
  const stride = Number(step ?? 1);
  if (!(min <= first && first <= last && last <= max && stride > 0)) return [];
  return Array.from({ length: Math.floor((last - first) / stride) + 1 }, (_, at) => first + at * stride);
}
