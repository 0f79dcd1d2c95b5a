/** Builds a mirror's component, type, reason and message from its source and the policy's template. */
import type { Target } from "../api/live-object.ts";
import { isObjectName } from "../api/names.ts";
import type { MirrorPolicy } from "../api/policy.ts";
import type { ObjectRef, Source } from "../api/source.ts";
import { expand } from "../events/fields.ts";
import { readField } from "../message/read.ts";
import { redactor, referencesIn, type IsNamespace } from "../message/redact.ts";
import { cutToBytes } from "../message/text.ts";
import { worded, type Wording } from "./identity.ts";

const FIELD_BYTES = 128;
const LONGEST_FIELD = 1000;

/** The words in the source's type, reason and component that might be namespaces. */
export function maybeNamespacesInFields(source: Source, policy: MirrorPolicy): string[] {
  const sender = senderOf(source, policy);
  return [source.type, source.reason, isListed(sender, policy) ? "" : sender]
    .filter((value) => value.length <= LONGEST_FIELD && value.includes("/"))
    .flatMap((value) => readField(value, source, policy).maybeNamespaces);
}

/**
 * An Event names its sender in two fields. Prefer the one that the policy matched, since the other could say anything.
 */
function senderOf({ component, reportingComponent }: Source, policy: MirrorPolicy): string {
  const names = [component, reportingComponent].filter(Boolean);
  return names.find((name) => isListed(name, policy)) ?? names[0] ?? "";
}

/**
 * Whether the policy lists this sender. A listed name is not redacted: `virtual-kubelet/pod-controller` does not mean
 * an object in the namespace `virtual-kubelet`.
 */
function isListed(sender: string, { spec }: MirrorPolicy): boolean {
  return spec.source.components.includes(sender);
}

/** Parses the source's fields once, and returns a function that builds the wording for each target. */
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
  const { mirror } = policy.spec;
  return (target, redacted) => {
    const sourceReason = reason(target);
    const heading = {
      // If sanitising changes the component, use "unknown". Otherwise "karpenter " could pass admission control and
      // then be mirrored as the trusted "karpenter".
      component: component(target) === sender ? sender : "unknown",
      type: mirror.type ?? (type(target) || "Normal"),
      // Datadog drops an Event that has no reason.
      reason: mirror.reason ?? (sourceReason || "Unknown"),
    };
    return worded(heading, expand(mirror.message, target, sourceReason, redacted));
  };
}

function redactedField(
  value: string,
  source: Source,
  policy: MirrorPolicy,
  isNamespace?: IsNamespace,
): (target: Target) => string {
  if (/^[-\w.]{0,128}$/.test(value)) return () => value;
  // Drop an absurdly long field entirely. Truncating it could cut through a reference that redaction would then miss.
  if (value.length > LONGEST_FIELD) return () => "";
  const reading = readField(value, source, policy);
  const redacted = redactor(reading, referencesIn(reading, isNamespace));
  return (target) => cutToBytes(redacted(target), FIELD_BYTES);
}

/**
 * Returns as much of the source's subject as a tenant in `namespace` may see. An invalid name is untrusted text, and is
 * dropped.
 */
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
