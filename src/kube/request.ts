import { groupOf } from "../api/kinds.ts";

export type Verb = "get" | "list" | "watch" | "create" | "update" | "patch";

/** The two parts of a resource type that appear in its URL. */
export interface Endpoint {
  apiVersion: string;
  plural: string;
}

export interface ApiRequest {
  verb: Verb;
  resource: Endpoint;
  namespace?: string;
  name?: string;
  subresource?: string;
  query?: Record<string, string | number | undefined>;
  body?: object;
  /** Sends a patch as a server-side apply instead of a merge patch. */
  isApply?: boolean;
  /** Requests only the objects' metadata (PartialObjectMetadata). */
  metadataOnly?: boolean;
  /** Requests a list as protobuf, and decodes the response if the server agrees. */
  decodeProtobuf?: (body: Buffer) => unknown;
  /** Overrides the URL path and the Accept header, for discovery. */
  raw?: { path: string; accept: string };
  /** Overrides the client's limit on the size of the response. */
  maxBytes?: number;
  timeoutMs?: number;
  /** Overrides which errors the client retries. */
  retries?: (error: unknown) => boolean;
  /** Called with the length of the response after decompression. */
  onSize?: (bytes: number) => void;
  signal?: AbortSignal;
}

export const PROTOBUF = "application/vnd.kubernetes.protobuf";

export const METHODS: Record<Verb, string> = {
  get: "GET",
  list: "GET",
  watch: "GET",
  create: "POST",
  update: "PUT",
  patch: "PATCH",
};

export function pathOf({ verb, resource, namespace, name, subresource, query, raw }: ApiRequest): string {
  if (raw) return raw.path;
  let path = `${resource.apiVersion.includes("/") ? "/apis" : "/api"}/${resource.apiVersion}`;
  if (namespace) path += `/namespaces/${encodeURIComponent(namespace)}`;
  path += `/${resource.plural}`;
  if (name) path += `/${encodeURIComponent(name)}`;
  if (subresource) path += `/${subresource}`;

  if (!query && verb !== "watch") return path;
  const parameters = verb === "watch" ? ["watch=true"] : [];
  for (const [key, value] of Object.entries(query ?? {})) {
    if (value !== undefined) parameters.push(`${key}=${encodeURIComponent(value)}`);
  }
  return parameters.length > 0 ? `${path}?${parameters.join("&")}` : path;
}

/** The Accept header. Plain JSON is the fallback, because an aggregated API or a proxy may support nothing else. */
export function acceptOf({ verb, metadataOnly, decodeProtobuf, raw }: ApiRequest): string {
  if (raw) return raw.accept;
  if (!metadataOnly) return decodeProtobuf && verb === "list" ? `${PROTOBUF},application/json` : "application/json";
  const kind = verb === "list" ? "PartialObjectMetadataList" : "PartialObjectMetadata";
  return `application/json;as=${kind};g=meta.k8s.io;v=v1,application/json`;
}

export function describeRequest({ verb, resource, namespace, name, raw }: ApiRequest): string {
  if (raw) return `${verb} ${raw.path}`;
  return `${verb} ${resource.plural}${name ? ` ${name}` : ""}${namespace ? ` in ${namespace}` : ""}`;
}

/** An RBAC rule on one line of YAML, which the user can paste into a Role. */
export function rbacRule({ apiVersion, plural }: Endpoint, verbs: readonly Verb[], subresource?: string): string {
  const resource = subresource ? `${plural}/${subresource}` : plural;
  const list = (items: readonly string[]): string => `[${items.map((item) => `"${item}"`).join(", ")}]`;
  return `{apiGroups: ${list([groupOf(apiVersion)])}, resources: ${list([resource])}, verbs: ${list(verbs)}}`;
}
