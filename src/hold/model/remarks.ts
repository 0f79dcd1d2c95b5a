/**
 * A "remark" is something that the cluster says about a Node, a NodeClaim or a NodePool in its own words: an Event, an
 * unhealthy condition or an annotation. The words are untrusted and can name any tenant. Only the command reads
 * remarks, so none can reach a tenant's Event.
 */
import * as z from "zod";
import { eventSchema, parseTime, toSource } from "../../api/source.ts";
import { metadata, text } from "./metadata.ts";

export const SUBJECT_KINDS = ["Node", "NodeClaim", "NodePool"] as const;
export type SubjectKind = (typeof SUBJECT_KINDS)[number];

export interface Remark {
  /** `KIND/NAME` of the object that the remark is about. */
  subject: string;
  /** What kind of remark it is, such as `Warning FailedDraining` or `condition Ready=False`. */
  label: string;
  message: string;
  atMs?: number;
}

export interface EventRemark extends Remark {
  atMs: number;
  reason: string;
  isWarning: boolean;
  /** The Event is where Kubernetes puts those about cluster-scoped objects. A tenant can write one anywhere else. */
  isInDefault: boolean;
}

const MESSAGE_LENGTH = 1024;
const NAME_LENGTH = 300;
/** The most conditions, and the most annotations, that we keep of one object. */
const KEPT = 8;

export const ABOUT_DISRUPTION = /disrupt|deprovision|consolidat|scale-?down|drain|reboot|repair/i;
/** Upgrade tools leave their progress and their errors in annotations with such keys. */
const STATUS_KEY = /(state|status|reason|error|message)$/i;
/** Most conditions of a Node name a problem, as DiskPressure does. These name something good. */
const GOOD_ON_NODE = /(Ready|Healthy|Available|Voter)$/;
/** Most of Karpenter's conditions name something good, as Launched does. These are neither good nor bad. */
const NEUTRAL_IN_KARPENTER = ["Drifted", "Consolidatable", "DisruptionReason", "InstanceTerminating", "Rebooting"];

const condition = z.object({
  type: z.string(),
  status: z.string(),
  reason: text,
  message: text,
  lastTransitionTime: text,
});
const objectSchema = z.object({
  metadata,
  status: z.object({ conditions: z.array(condition).nullish() }).default({}),
});

export function subjectOf(kind: SubjectKind, name: string): string {
  return `${kind}/${name}`;
}

/** Undefined unless the Event is about one of the three kinds, and is a Warning or concerns disruption. */
export function toEventRemark(object: unknown, nowMs: number): EventRemark | undefined {
  const event = eventSchema.safeParse(object).data;
  const kind = SUBJECT_KINDS.find((it) => it === event?.involvedObject.kind);
  if (!event || !kind) return undefined;
  const { namespace, subject, type, reason, message, seen, ours } = toSource(event, nowMs);
  const isWarning = type === "Warning";
  // Other projects have namespaced kinds called NodePool.
  if (ours || subject.namespace || !(isWarning || ABOUT_DISRUPTION.test(reason))) return undefined;
  const isInDefault = namespace === "default";
  const label = `${isWarning ? "Warning" : "Event"} ${reason}${isInDefault ? "" : ` in namespace ${namespace}`}`;
  return {
    ...remark(subjectOf(kind, subject.name), label, message),
    atMs: seen.lastMs,
    reason: reason.slice(0, NAME_LENGTH),
    isWarning,
    isInDefault,
  };
}

/** An object's unhealthy conditions, and for a Node the annotations that report a status. */
export function toObjectRemarks(kind: SubjectKind, object: unknown): Remark[] {
  const { metadata, status } = objectSchema.parse(object);
  const subject = subjectOf(kind, metadata.name);
  const conditions = (status.conditions ?? [])
    .filter((it) => it.message && isUnhealthy(kind, it))
    .map((it) => ({
      ...remark(subject, `condition ${it.type}=${it.status}`, it.message ?? ""),
      atMs: parseTime(it.lastTransitionTime),
    }));
  const annotations = Object.entries(metadata.annotations ?? {})
    .filter(([key, value]) => kind === "Node" && value && STATUS_KEY.test(key))
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([key, value]) => remark(subject, `annotation ${key}`, value));
  return [...conditions.slice(0, KEPT), ...annotations.slice(0, KEPT)];
}

function isUnhealthy(kind: SubjectKind, { type, status, reason }: z.output<typeof condition>): boolean {
  if (kind === "Node") return GOOD_ON_NODE.test(type) ? status !== "True" : status === "True";
  // Karpenter starts every condition as Unknown with this reason, and some stay so on a healthy object.
  return status !== "True" && reason !== "AwaitingReconciliation" && !NEUTRAL_IN_KARPENTER.includes(type);
}

function remark(subject: string, label: string, message: string): Remark {
  return {
    subject: subject.slice(0, NAME_LENGTH),
    label: label.slice(0, NAME_LENGTH),
    message: message.slice(0, MESSAGE_LENGTH),
  };
}
