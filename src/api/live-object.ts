import { isCustomResource, marksOf, type Marks } from "./marks.ts";
import { IGNORE_ANNOTATION } from "./names.ts";
import type { Labels } from "./selector.ts";
import { parseTime } from "./source.ts";

const STATIC_POD_ANNOTATION = "kubernetes.io/config.mirror";
/**
 * No valid name, kind or uid is longer. The API server does not check these lengths in annotations or owner references.
 */
const MAX_NAME_LENGTH = 317;
/** The longest annotation value that a policy can match, in UTF-16 code units. Longer values are not cached. */
const MAX_VALUE_LENGTH = 2048;
const MAX_IGNORED_REASONS = 64;
const NONE: Labels = {};

/** A namespaced object on which we write an Event. */
export interface Target {
  apiVersion: string;
  kind: string;
  namespace: string;
  name: string;
}

export interface OwnerRef {
  apiVersion: string;
  kind: string;
  name: string;
  uid: string;
}

/**
 * An object's metadata. We cast to this type without validating: the API server already has, and zod would copy every
 * label.
 */
export interface Metadata {
  name: string;
  namespace?: string;
  uid?: string;
  creationTimestamp?: string | null;
  deletionTimestamp?: string | null;
  labels?: Labels;
  annotations?: Labels;
  ownerReferences?: (OwnerRef & { controller?: boolean })[];
}

export function metadataOf(object: unknown): Metadata {
  return (object as { metadata: Metadata }).metadata;
}

/** The fields that we cache for a target, an owner or a namespace. A tenant cannot make this arbitrarily large. */
export interface LiveObject {
  uid: string;
  /** The uid that the kubelet and kubectl use for a static pod's Events, in place of `uid`. */
  staticUid?: string;
  createdMs: number;
  /** Only the labels that some policy's selector uses. */
  labels: Labels;
  /** Whether the tenant has silenced all of our Events, or else the reasons that it has silenced. */
  optedOut: boolean | readonly string[];
  controller?: OwnerRef;
  marks?: Marks;
}

export function toLiveObject(kind: string, metadata: Metadata, labelKeys: readonly string[]): LiveObject {
  const staticUid = kind === "Pod" ? metadata.annotations?.[STATIC_POD_ANNOTATION] : undefined;
  const owner = metadata.ownerReferences?.find(({ controller }) => controller);
  const others = metadata.ownerReferences?.filter((it) => it !== owner);
  const otherOwner = others?.find(isCustomResource) ?? others?.[0];
  return {
    uid: metadata.uid ?? "",
    staticUid: staticUid && emptyIfTooLong(staticUid),
    createdMs: parseTime(metadata.creationTimestamp) ?? 0,
    labels: pick(metadata.labels, labelKeys),
    optedOut: parseOptOut(metadata.annotations?.[IGNORE_ANNOTATION]),
    controller: owner && toOwnerRef(owner),
    marks: marksOf(metadata, otherOwner && toOwnerRef(otherOwner)),
  };
}

/** The UID by which kubectl finds an object's Events. For a static pod, that is not its `metadata.uid`. */
export function eventUidOf({ staticUid, uid }: LiveObject): string {
  return staticUid ?? uid;
}

/** The annotation is `true`, or a list of reasons such as `DisruptionBlocked, WouldHoldNode`. */
function parseOptOut(annotation: string | undefined): LiveObject["optedOut"] {
  if (annotation === undefined) return false;
  // Joining copies the text. A V8 slice would keep the whole of a long annotation in memory.
  const value = Array.from(annotation.slice(0, MAX_VALUE_LENGTH).replace(/\s/g, "")).join("");
  return value === "true" || (value !== "false" && value !== "" && value.split(",", MAX_IGNORED_REASONS));
}

export function pick(map: Labels | undefined, keys: readonly string[]): Labels {
  if (!map || keys.length === 0) return NONE;
  const entries = keys.flatMap((key): [string, string][] => {
    const value = Object.hasOwn(map, key) ? map[key] : undefined;
    return value !== undefined && value.length <= MAX_VALUE_LENGTH ? [[key, value]] : [];
  });
  return entries.length > 0 ? Object.fromEntries(entries) : NONE;
}

/** Estimates the memory that a cached object takes, in bytes. */
export function sizeOf({ staticUid = "", labels, controller, marks, optedOut }: LiveObject): number {
  const references = [controller, marks?.otherOwner].flatMap((it) => Object.values(it ?? {}) as string[]);
  const strings = [staticUid, ...Object.values(labels), ...references, ...(marks ? [marks.managedBy ?? ""] : [])];
  if (typeof optedOut !== "boolean") strings.push(...optedOut);
  return strings.reduce((size, text) => size + 32 + text.length, 150);
}

function toOwnerRef({ apiVersion, kind, name, uid }: OwnerRef): OwnerRef {
  return {
    apiVersion: emptyIfTooLong(apiVersion),
    kind: emptyIfTooLong(kind),
    name: emptyIfTooLong(name),
    uid: emptyIfTooLong(uid),
  };
}

function emptyIfTooLong(name: string): string {
  return name.length <= MAX_NAME_LENGTH ? name : "";
}
