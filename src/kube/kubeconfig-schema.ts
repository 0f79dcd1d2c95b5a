/**
 * The kubeconfig fields that we read. The loader in @kubernetes/client-node drops many of them, and rejects the whole
 * file if one entry is invalid.
 */
import * as z from "zod";

/** An optional field. kubectl writes `null` or `""` for a field that is not set. */
export function optional<T extends z.ZodType>(schema: T): z.ZodOptional<z.ZodType<z.output<T> | undefined>> {
  return z.preprocess((value) => (value === null || value === "" ? undefined : value), schema.optional()).optional();
}

const scalar = z.preprocess(
  (value) => (typeof value === "number" || typeof value === "boolean" ? String(value) : value),
  z.string(),
);
export const text = optional(scalar);
const flag = optional(z.union([z.boolean(), z.stringbool()]));
/** A list of contexts, clusters or users. Only the entry in use is validated further. */
const entries = optional(z.array(z.looseObject({ name: text })));

export const fileSchema = z.object({ "current-context": text, contexts: entries, clusters: entries, users: entries });

export const contextSchema = z.object({ cluster: text, user: text, namespace: text });

export const clusterSchema = z.object({
  server: text,
  "certificate-authority": text,
  "certificate-authority-data": text,
  "insecure-skip-tls-verify": flag,
  "tls-server-name": text,
  "proxy-url": text,
  "disable-compression": flag,
  extensions: entries,
});

const execSchema = z.object({
  command: z.string().min(1),
  args: optional(z.array(scalar)),
  env: optional(z.array(z.object({ name: z.string(), value: text }))),
  apiVersion: text,
  installHint: text,
  provideClusterInfo: flag,
  interactiveMode: optional(z.enum(["Never", "IfAvailable", "Always"])),
});

const providerSchema = z.object({
  "id-token": text,
  "refresh-token": text,
  "client-id": text,
  "client-secret": text,
  "idp-issuer-url": text,
  "idp-certificate-authority": text,
  "idp-certificate-authority-data": text,
  "access-token": text,
  expiry: text,
  "expires-on": text,
  tokenFile: text,
});

export const userSchema = z.object({
  token: text,
  tokenFile: text,
  /** How @kubernetes/client-node spells `tokenFile`. */
  "token-file": text,
  username: text,
  password: text,
  "client-certificate": text,
  "client-certificate-data": text,
  "client-key": text,
  "client-key-data": text,
  exec: optional(execSchema),
  "auth-provider": optional(z.object({ name: z.string(), config: optional(providerSchema) })),
  as: text,
  "as-uid": text,
  "as-groups": optional(z.array(scalar)),
  "as-user-extra": optional(z.record(z.string(), z.array(scalar))),
});

export function faultsIn({ issues }: z.ZodError): string {
  return issues.map(({ path, message }) => [path.join("."), message].filter(Boolean).join(": ")).join("; ");
}

export type ClusterConfig = z.output<typeof clusterSchema>;
export type UserConfig = z.output<typeof userSchema>;
export type ExecConfig = z.output<typeof execSchema>;
export type ProviderConfig = z.output<typeof providerSchema>;
