/** What a mirror says. */
import type { Target, Wording } from "../api/notice.ts";
import { isObjectName } from "../api/names.ts";
import { PLACEHOLDER } from "../api/policy-schema.ts";
import type { Policy } from "../api/policy.ts";
import type { ObjectRef, Source } from "../api/source.ts";
import { worded, type Heading } from "../delivery/wording.ts";
import { redactor } from "../message/redact.ts";
import { readField } from "../message/read.ts";
import { cutToBytes, printable } from "../message/text.ts";

const FIELD_BYTES = 128;
const LONGEST_FIELD = 1000;

/** Reads the source's fields once, and returns the function that words it for each target. */
export function wordings(source: Source, policy: Policy): (target: Target, redacted: string) => Wording {
  const sender = source.component || source.reportingComponent;
  const component = redactedField(sender, source, policy);
  const type = redactedField(source.type, source, policy);
  const reason = redactedField(source.reason, source, policy);
  return (target, redacted) => {
    // Cleaning must not make a trusted name of another: admission control saw "karpenter ", and let it pass.
    const fields = {
      component: component(target) === sender ? sender : "unknown",
      type: type(target),
      reason: reason(target),
    };
    return fill(policy, fields, target, redacted);
  };
}

function fill(
  { spec: { mirror } }: Policy,
  { component, type, reason }: Heading,
  target: Target,
  redacted: string,
): Wording {
  const values: Record<string, string> = {
    message: redacted,
    reason,
    "target.kind": target.kind,
    "target.namespace": target.namespace,
    "target.name": target.name,
  };

  // One pass, so that braces in an Event's text stay text.
  const text = printable(mirror.message.replace(PLACEHOLDER, (_, name: string) => values[name] ?? ""));
  // Datadog drops an Event that has no reason.
  return worded(
    { component, type: mirror.type ?? (type || "Normal"), reason: mirror.reason ?? (reason || "Unknown") },
    text,
  );
}

function redactedField(value: string, source: Source, policy: Policy): (target: Target) => string {
  if (/^[-\w.]{0,128}$/.test(value)) return () => value;
  // No real field is this long, and reading only its start could miss a reference that the cut goes through.
  if (value.length > LONGEST_FIELD) return () => "";
  const redacted = redactor(readField(value, source, policy));
  return (target) => cutToBytes(redacted(target), FIELD_BYTES);
}

/** The subject as a tenant in `namespace` may know it. A name that no object could have is just more untrusted text. */
export function subjectFor({ subject }: Source, namespace: string): ObjectRef {
  const kind = /^[A-Za-z0-9-]{1,63}$/.test(subject.kind) ? subject.kind : "Object";
  if (!isObjectName(subject.name) || (subject.namespace !== "" && subject.namespace !== namespace)) {
    return { apiVersion: "", kind, namespace: "", name: "", uid: "" };
  }
  return {
    apiVersion: /^([-a-z0-9.]{1,253}\/)?v\d\w{0,16}$/.test(subject.apiVersion) ? subject.apiVersion : "",
    kind,
    namespace: subject.namespace,
    name: subject.name,
    uid: isObjectName(subject.uid) ? subject.uid : "",
  };
}
