import * as z from "zod";
import { matching, stringMap, text, withRules } from "./schema-rules.ts";

const KEY = /^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?[/])?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$/;
const labelValue = text(63).regex(/^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$/, "must be a label value");

const requirement = withRules(
  z.strictObject({
    key: withRules(text(317), matching(KEY, "must be a label key")).describe("The label to test."),
    operator: z.enum(["In", "NotIn", "Exists", "DoesNotExist"]).meta({ maxLength: 12, description: "The test." }),
    values: z.array(labelValue).max(256).optional().describe("The values for In and NotIn."),
  }),
  {
    cel: "(self.operator == 'In' || self.operator == 'NotIn') == (has(self.values) && size(self.values) > 0)",
    isValid: ({ operator, values = [] }) => (operator === "In" || operator === "NotIn") === values.length > 0,
    message: "In and NotIn need values; Exists and DoesNotExist take none",
  },
);

export const selectorSchema = z.strictObject({
  matchLabels: stringMap(labelValue)
    .refine((labels) => Object.keys(labels).every((key) => KEY.test(key)), "every key must be a label key")
    .optional()
    .describe("Labels that must all be present, with these values."),
  matchExpressions: z.array(requirement).max(32).optional().describe("Requirements that must all be met."),
});

export type Selector = z.output<typeof selectorSchema>;
export type Labels = Readonly<Record<string, string>>;

export function hasAll(present: Labels, wanted: Labels = {}): boolean {
  return Object.entries(wanted).every(([key, value]) => present[key] === value);
}

export function selects({ matchLabels, matchExpressions = [] }: Selector, labels: Labels): boolean {
  return (
    hasAll(labels, matchLabels) &&
    matchExpressions.every(({ key, operator, values }) => {
      const value = Object.hasOwn(labels, key) ? labels[key] : undefined;
      const found = value !== undefined && (!values?.length || values.includes(value));
      return found === (operator === "In" || operator === "Exists");
    })
  );
}
