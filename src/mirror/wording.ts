/** What a mirror says. */
import type { Target } from "../api/live-object.ts";
import { isObjectName } from "../api/names.ts";
import type { MirrorPolicy } from "../api/policy.ts";
import type { ObjectRef, Source } from "../api/source.ts";
import { expand } from "../events/fields.ts";
import { readField } from "../message/read.ts";
import { redactor, referencesIn, type IsNamespace } from "../message/redact.ts";
import { cutToBytes } from "../message/text.ts";
import { worded, type Heading, type Wording } from "./identity.ts";

const FIELD_BYTES = 128;
const LONGEST_FIELD = 1000;

/** The words in the source's short fields that may be namespaces. */
export function maybeNamespacesInFields(source: Source, policy: MirrorPolicy): string[] {
  const sender = senderOf(source, policy);
  return [source.type, source.reason, isListed(sender, policy) ? "" : sender]
    .filter((value) => value.length <= LONGEST_FIELD && value.includes("/"))
    .flatMap((value) => readField(value, source, policy).maybeNamespaces);
}

/** The name that the policy admitted. The other field is whatever the Event's writer chose to put there. */
function senderOf({ component, reportingComponent }: Source, policy: MirrorPolicy): string {
  const names = [component, reportingComponent].filter(Boolean);
  return names.find((name) => isListed(name, policy)) ?? names[0] ?? "";
}

/** Then it is the policy's own word: `virtual-kubelet/pod-controller` is no object in the namespace `virtual-kubelet`. */
function isListed(sender: string, { spec }: MirrorPolicy): boolean {
  return spec.source.components.includes(sender);
}

/** Reads the source's fields once, and returns the function that words it for each target. */
export function wordings(
  source: Source,
  policy: MirrorPolicy,
  isNamespace?: IsNamespace,
): (target: Target, redacted: string) => Wording {
  const sender = senderOf(source, policy);
  const component = redactedField(
    sender,
    source,
    policy,
    isListed(sender, policy) ? (): boolean => false : isNamespace,
  );
  const type = redactedField(source.type, source, policy, isNamespace);
  const reason = redactedField(source.reason, source, policy, isNamespace);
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
  { spec: { mirror } }: MirrorPolicy,
  { component, type, reason }: Heading,
  target: Target,
  redacted: string,
): Wording {
  const text = expand(mirror.message, target, reason, redacted);
  // Datadog drops an Event that has no reason.
  return worded(
    { component, type: mirror.type ?? (type || "Normal"), reason: mirror.reason ?? (reason || "Unknown") },
    text,
  );
}

function redactedField(
  value: string,
  source: Source,
  policy: MirrorPolicy,
  isNamespace?: IsNamespace,
): (target: Target) => string {
  if (/^[-\w.]{0,128}$/.test(value)) return () => value;
  // No real field is this long, and reading only its start could miss a reference that the cut goes through.
  if (value.length > LONGEST_FIELD) return () => "";
  const reading = readField(value, source, policy);
  const redacted = redactor(reading, referencesIn(reading, isNamespace));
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
