import * as z from "zod";

/**
 * A validation rule written twice: in CEL for the CRD, and in TypeScript for the operator and `validate`. Both reject
 * the same values with the same message.
 */
export interface Rule<T> {
  cel: string;
  isValid: (value: T) => boolean;
  message: string;
}

export function withRules<S extends z.ZodType>(schema: S, ...rules: Rule<z.output<S>>[]): S {
  return rules
    .reduce((checked, { isValid, message }) => checked.refine(isValid, message), schema)
    .meta({ "x-kubernetes-validations": rules.map(({ cel, message }) => ({ rule: cel, message })) });
}

/** `regex` must mean the same to JavaScript and to RE2. */
export function matching(regex: RegExp, message: string): Rule<string> {
  return { cel: `self.matches(r'${regex.source}')`, isValid: (value) => regex.test(value), message };
}

/**
 * A string with a maximum length in code points, as the API server counts. It needs the limit to estimate CEL costs.
 */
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
