/** The rules for the message and the count of any Event that we write. */
import type { Target } from "../api/live-object.ts";
import { PLACEHOLDER } from "../api/policy-schema.ts";
import { printable } from "../message/text.ts";

const NOTICEABLE_SPAN_MS = 60_000;

/** Fills in a policy's `mirror.message`. This takes a single pass, so that braces in untrusted text stay text. */
export function expand(template: string, target: Target, reason: string, message: string): string {
  const values: Record<string, string> = {
    message,
    reason,
    "target.kind": target.kind,
    "target.namespace": target.namespace,
    "target.name": target.name,
  };
  return printable(template.replace(PLACEHOLDER, (_, name: string) => values[name] ?? ""));
}

/** With a count of 1, kubectl shows only the first time. So an Event that spans over a minute gets at least 2. */
export function countFor(count: number, firstMs: number, lastMs: number): number {
  return Math.max(count, lastMs - firstMs > NOTICEABLE_SPAN_MS ? 2 : 1);
}
