/** Reads Events from files, in the format of either core/v1 or events.k8s.io/v1. */
import { eventSchema, toSource, type Source } from "../../api/source.ts";
import type { Faults } from "./faults.ts";
import { readManifests, type Manifest } from "./manifests.ts";
import { isFields, type Fields } from "./piece.ts";
import { plainly } from "./problems.ts";

/** For each core/v1 field that events.k8s.io renamed, its new name. */
const RENAMED: Record<string, string> = {
  involvedObject: "regarding",
  message: "note",
  reportingComponent: "reportingController",
  source: "deprecatedSource",
  count: "deprecatedCount",
  firstTimestamp: "deprecatedFirstTimestamp",
  lastTimestamp: "deprecatedLastTimestamp",
};

const TIMES = ["firstTimestamp", "lastTimestamp", "eventTime"] as const;

export function readEvents(files: readonly string[], faults: Faults, onSource: (it: Source) => void): Promise<void> {
  const take = (manifest: Manifest): void => {
    const source = sourceIn(manifest, Date.now());
    if (source) onSource(source);
  };
  const command = "kubectl get events -A -o json";
  return readManifests(files, { noun: "Events", command, matches, take }, faults);
}

/**
 * Whether an object is an Event. Exporters omit `kind`, so we go by the fields. At least two must fit, because a patch,
 * a schema or a log line can have one by chance.
 */
function matches(it: Fields): boolean {
  const subject = "involvedObject" in it ? it.involvedObject : it.regarding;
  if (it.kind === "Event" && !isOf("audit.k8s.io", it)) return subject !== undefined || "metadata" in it;
  const hasName = [subject, it.metadata].some((map) => isFields(map) && typeof (map.name ?? map.kind) === "string");
  if (isFields(subject) && isFields(it.metadata) && typeof (it.message ?? it.note) === "string") return true;
  return hasName && subject !== undefined && ("metadata" in it || "reason" in it);
}

function sourceIn({ object, complain }: Manifest, nowMs: number): Source | undefined {
  const isCore = "involvedObject" in object || !("regarding" in object || isOf("events.k8s.io", object));
  const complainOf = ([field = "", ...rest]: readonly PropertyKey[], message: string): void => {
    complain(plainly({ path: [isCore ? field : (RENAMED[String(field)] ?? field), ...rest], message }));
  };

  const { data: event, error } = eventSchema.safeParse(isCore ? object : toCore(object));
  for (const { path, message } of error?.issues ?? []) complainOf(path, message);
  if (!event) return undefined;

  const badTime = TIMES.find((field) => event[field] && Number.isNaN(Date.parse(event[field])));
  if (!badTime) return toSource(event, nowMs);
  complainOf([badTime], "must be a time such as 2026-03-01T12:00:00Z");
  return undefined;
}

function isOf(group: string, { apiVersion }: Fields): boolean {
  return typeof apiVersion === "string" && apiVersion.startsWith(`${group}/`);
}

function toCore(event: Fields): Fields {
  const core = { ...event };
  for (const [coreName, newName] of Object.entries(RENAMED)) core[coreName] = event[newName];
  core.involvedObject ??= {};
  return core;
}
