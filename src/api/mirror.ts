/**
 * Converts between a mirror, which is an Event that we write on a target, and its core/v1 form. Mirrors written by
 * earlier releases must stay readable.
 */
import { goDurationMs } from "./duration.ts";
import type { Target } from "./live-object.ts";
import { GROUP, MANAGED_BY_LABEL, POLICY_LABEL, PROGRAM, REPEAT_EVERY_ANNOTATION } from "./names.ts";
import { formatTime, parseTime, toObjectRef, type CoreEvent, type ObjectRef, type Seen } from "./source.ts";

/** The fields of a mirror that can change when another source Event is merged into it. */
export interface MirrorState extends Seen {
  subject: ObjectRef;
  message: string;
}

export interface Mirror {
  name: string;
  component: string;
  type: string;
  reason: string;
  /** The policy that first wrote it. */
  policy: string;
  target: Target & { uid: string };
  /** Those of our own annotations that the Event has. */
  annotations?: Readonly<Record<string, string>>;
  state: MirrorState;
}

/** The reasons of Events about holds. They are stored in the same form as mirrors, but have no source Event. */
export const HOLD_REASONS = ["HoldingNode", "WouldHoldNode", "HoldEnded"] as const;

export function isHoldEvent({ component, reason }: Mirror): boolean {
  return component === PROGRAM && HOLD_REASONS.some((ours) => ours === reason);
}

/** How far a mirror's last timestamp may be behind its source's, because of `mirror.repeatEvery`. */
export function repeatEveryMsOf({ annotations }: Mirror): number {
  return goDurationMs(annotations?.[REPEAT_EVERY_ANNOTATION]) ?? 0;
}

/** `eventTime` is left unset, as OpenTelemetry's receiver prefers it and would ignore later updates of the time. */
export function toEvent(mirror: Mirror, resourceVersion?: string): object {
  const { name, policy, target, state } = mirror;
  return {
    apiVersion: "v1",
    kind: "Event",
    metadata: {
      name,
      namespace: target.namespace,
      resourceVersion,
      labels: { [MANAGED_BY_LABEL]: PROGRAM, [POLICY_LABEL]: policy },
      annotations: mirror.annotations,
    },
    involvedObject: target,
    related: state.subject.name ? state.subject : undefined,
    reason: mirror.reason,
    type: mirror.type,
    message: state.message,
    source: { component: mirror.component },
    reportingComponent: PROGRAM,
    count: state.count,
    firstTimestamp: formatTime(state.firstMs),
    lastTimestamp: formatTime(state.lastMs),
  };
}

/** Returns undefined unless the Event has our labels. Hold Events are returned too; see `isHoldEvent`. */
export function fromEvent(event: CoreEvent): Mirror | undefined {
  const { name, labels } = event.metadata;
  const policy = labels?.[POLICY_LABEL];
  if (!name || policy === undefined || labels?.[MANAGED_BY_LABEL] !== PROGRAM) return undefined;

  const message = event.message ?? "";
  const lastMs = parseTime(event.lastTimestamp) ?? 0;
  return {
    name,
    policy,
    // Use the Event's own namespace, because an Event in `default` can claim to be about an object in any namespace.
    target: { ...toObjectRef(event.involvedObject), namespace: event.metadata.namespace ?? "" },
    component: event.source?.component ?? "",
    type: event.type ?? "",
    reason: event.reason ?? "",
    annotations: ourAnnotations(event),
    state: {
      count: event.count ?? 1,
      firstMs: parseTime(event.firstTimestamp) ?? lastMs,
      lastMs,
      subject: event.related ? toObjectRef(event.related) : hiddenSubject(message),
      message,
    },
  };
}

/**
 * If the subject is in another namespace, the mirror has no `related`. Only its kind is kept, as in `... [Service]`.
 */
function hiddenSubject(message: string): ObjectRef {
  return toObjectRef({ kind: message.slice(message.lastIndexOf("[") + 1, -1) });
}

function ourAnnotations({ metadata }: CoreEvent): Mirror["annotations"] {
  const ours = Object.entries(metadata.annotations ?? {}).filter(([key]) => key.startsWith(`${GROUP}/`));
  return ours.length > 0 ? Object.fromEntries(ours) : undefined;
}
