import * as z from "zod";
import { MANAGED_BY_LABEL, PROGRAM } from "./names.ts";

const objectReference = z.object({
  apiVersion: z.string().nullish(),
  kind: z.string().nullish(),
  namespace: z.string().nullish(),
  name: z.string().nullish(),
  uid: z.string().nullish(),
  resourceVersion: z.string().nullish(),
  fieldPath: z.string().nullish(),
});

const time = z.string().nullish();

/** The fields of a core/v1 Event that we read. Nearly all are optional, as the API server does not require them. */
export const eventSchema = z.object({
  metadata: z.object({
    name: z.string().nullish(),
    namespace: z.string().nullish(),
    uid: z.string().nullish(),
    resourceVersion: z.string().nullish(),
    creationTimestamp: time,
    labels: z.record(z.string(), z.string()).nullish(),
    annotations: z.record(z.string(), z.string()).nullish(),
  }),
  involvedObject: objectReference,
  related: objectReference.nullish(),
  reason: z.string().nullish(),
  type: z.string().nullish(),
  message: z.string().nullish(),
  action: z.string().nullish(),
  source: z.object({ component: z.string().nullish(), host: z.string().nullish() }).nullish(),
  reportingComponent: z.string().nullish(),
  reportingInstance: z.string().nullish(),
  count: z.number().nullish(),
  firstTimestamp: time,
  lastTimestamp: time,
  eventTime: time,
  series: z.object({ count: z.number().nullish(), lastObservedTime: time }).nullish(),
});

export type CoreEvent = z.output<typeof eventSchema>;

/** An object reference from an Event. A field that the Event omits is an empty string. */
export interface ObjectRef {
  apiVersion: string;
  kind: string;
  namespace: string;
  name: string;
  uid: string;
}

/** How often and when something was seen. Times are epoch milliseconds, in whole seconds as Events store them. */
export interface Seen {
  count: number;
  firstMs: number;
  lastMs: number;
}

/** A source is an Event that we read and may mirror. This is one version of it. Every string in it is untrusted. */
export interface Source {
  namespace: string;
  name: string;
  resourceVersion: string;
  /** The Event's `involvedObject`, usually a Node. It becomes the `related` field of the mirror. */
  subject: ObjectRef;
  related?: ObjectRef;
  reason: string;
  type: string;
  message: string;
  component: string;
  reportingComponent: string;
  seen: Seen;
  /** True if event-mirror wrote this Event. Mirroring it would create a loop. */
  ours: boolean;
  /** The original Event, for evaluating `source.when`. */
  event: CoreEvent;
}

const COMBINED_PREFIX = "(combined from similar events): ";
/** A timestamp that is further in the future than this is treated as wrong. */
export const CLOCK_SKEW_MS = 5 * 60_000;
/** An Event's count is an int32. */
export const MAX_COUNT = 2 ** 31 - 1;

export function toSource(event: CoreEvent, nowMs: number): Source {
  const message = event.message ?? "";
  const combined = message.startsWith(COMBINED_PREFIX);
  const seen = seenOf(event, nowMs);
  const subject = toObjectRef(event.involvedObject);
  // Some controllers wrongly set a namespace on a reference to a Node.
  if (subject.kind === "Node") subject.namespace = "";

  return {
    namespace: event.metadata.namespace ?? "default",
    name: event.metadata.name ?? "",
    resourceVersion: event.metadata.resourceVersion ?? "",
    subject,
    related: event.related ? toObjectRef(event.related) : undefined,
    reason: event.reason ?? "",
    type: event.type ?? "",
    message: combined ? message.slice(COMBINED_PREFIX.length) : message,
    component: event.source?.component ?? "",
    reportingComponent: event.reportingComponent ?? "",
    // A combined Event's count and first timestamp include other messages, which may have been about other tenants.
    seen: combined ? { count: 1, firstMs: seen.lastMs, lastMs: seen.lastMs } : seen,
    ours: event.reportingComponent === PROGRAM || event.metadata.labels?.[MANAGED_BY_LABEL] === PROGRAM,
    event,
  };
}

export function toObjectRef(ref: z.output<typeof objectReference>): ObjectRef {
  return {
    apiVersion: ref.apiVersion ?? "",
    kind: ref.kind ?? "",
    namespace: ref.namespace ?? "",
    name: ref.name ?? "",
    uid: ref.uid ?? "",
  };
}

function seenOf(event: CoreEvent, nowMs: number): Seen {
  const createdMs = parseTime(event.metadata.creationTimestamp) ?? wholeSeconds(nowMs);
  const believable = (ms: number | undefined): number =>
    ms === undefined || ms > nowMs + CLOCK_SKEW_MS ? createdMs : ms;

  const began = parseTime(event.firstTimestamp) ?? parseTime(event.eventTime);
  const ended = parseTime(event.series?.lastObservedTime) ?? parseTime(event.lastTimestamp);
  const lastMs = believable(ended ?? parseTime(event.eventTime) ?? began);
  const count = Math.trunc(event.series?.count ?? event.count ?? 1);

  return { count: Math.min(Math.max(count, 1), MAX_COUNT), firstMs: Math.min(believable(began), lastMs), lastMs };
}

/** Parses a timestamp to whole seconds. Undefined for Go's zero time and the epoch, which both mean "not set". */
export function parseTime(text: string | null | undefined): number | undefined {
  const ms = text ? Date.parse(text) : NaN;
  return ms > 0 ? wholeSeconds(ms) : undefined;
}

export function formatTime(ms: number): string {
  return `${new Date(ms).toISOString().slice(0, -5)}Z`;
}

export function wholeSeconds(ms: number): number {
  return Math.floor(ms / 1000) * 1000;
}
