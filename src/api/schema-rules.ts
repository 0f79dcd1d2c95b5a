import * as z from "zod";

/** One check in two languages, so that the API server and the operator refuse the same values in the same words. */
export interface Rule<T> {
  cel: string;
  holds: (value: T) => boolean;
  message: string;
}

export function withRules<S extends z.ZodType>(schema: S, ...rules: Rule<z.output<S>>[]): S {
  return rules
    .reduce((checked, { holds, message }) => checked.refine(holds, message), schema)
    .meta({ "x-kubernetes-validations": rules.map(({ cel, message }) => ({ rule: cel, message })) });
}

/** `regex` must mean the same to JavaScript and to RE2. */
export function matching(regex: RegExp, message: string): Rule<string> {
  return { cel: `self.matches(r'${regex.source}')`, holds: (value) => regex.test(value), message };
}

/** A string of bounded length. The API server counts characters, and needs the bound to price a CEL rule. */
export function text(maxLength: number): z.ZodString {
  return z
    .string()
    .refine((value) => Array.from(value).length <= maxLength, {
      error: `may not be longer than ${maxLength} characters`,
      abort: true,
    })
    .meta({ maxLength });
}

export function stringMap(value: z.ZodString): z.ZodRecord<z.ZodString, z.ZodString> {
  return z
    .record(z.string(), value)
    .refine((map) => Object.keys(map).length <= 64, "may not have more than 64 entries")
    .meta({ maxProperties: 64 });
}
