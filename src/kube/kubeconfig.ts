/** Finds and merges kubeconfig files and applies the connection flags, by the same rules as kubectl. */
import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import path from "node:path";
// Importing the package's index would load every generated client, which costs 60 MiB.
import { KubeConfig } from "@kubernetes/client-node/dist/config.js";
import { parseAllDocuments } from "yaml";
import type * as z from "zod";
import { KubeconfigError } from "./errors.ts";
import { clusterSchema, contextSchema, faultsIn, fileSchema, userSchema } from "./kubeconfig-schema.ts";
import type { ClusterConfig, UserConfig } from "./kubeconfig-schema.ts";
import { proxyFor } from "./proxy.ts";

/** The connection flags, which have the same meaning as kubectl's. */
export interface KubeconfigOptions {
  kubeconfig?: string;
  kuberc?: string;
  context?: string;
  cluster?: string;
  user?: string;
  server?: string;
  certificateAuthority?: string;
  insecureSkipTlsVerify?: boolean;
  tlsServerName?: string;
  disableCompression?: boolean;
  token?: string;
  clientCertificate?: string;
  clientKey?: string;
  as?: string;
  asGroup?: string[];
  asUid?: string;
  /** In milliseconds. Infinity means no timeout. */
  requestTimeout?: number;
}

/** The cluster and user that the kubeconfig and the flags select. All file paths in it are absolute. */
export interface Access {
  server: URL;
  proxy?: URL;
  cluster: ClusterConfig;
  user: UserConfig;
  userName: string;
  /** The kubeconfig that defines the user. */
  userFile?: string;
  namespace: string;
}

export type EntryKind = "context" | "cluster" | "user";

type File = z.output<typeof fileSchema> & { path: string };

const PATH_FIELDS = ["certificate-authority", "client-certificate", "client-key", "tokenFile", "token-file"];

export function loadAccess(options: KubeconfigOptions): Access {
  // As in kubectl, a flag with an empty value counts as not given.
  const flags: KubeconfigOptions = Object.fromEntries(Object.entries(options).filter(([, value]) => value !== ""));
  const files = loadFiles(flags);

  const contextName = flags.context ?? files.map((file) => file["current-context"]).find(Boolean);
  const known = namesIn(files, "context").join(", ") || "none";
  if (!contextName && !flags.cluster && !flags.server) {
    const serviceAccount = known === "none" && inCluster(flags);
    if (serviceAccount) return serviceAccount;
    throw new KubeconfigError(
      files.length > 0
        ? `The kubeconfig has no current context. Pass --context; it has: ${known}.`
        : `No kubeconfig at ${usualPaths().join(" or ")}, and no service account token. Pass --kubeconfig or set KUBECONFIG.`,
    );
  }
  const context = contextName ? find(files, "context", contextName, contextSchema) : {};
  if (!context) {
    throw new KubeconfigError(
      `The kubeconfig has no context "${contextName ?? ""}". Pass --context; it has: ${known}.`,
    );
  }

  const [clusterName, userName] = [flags.cluster ?? context.cluster, flags.user ?? context.user];
  const cluster = clusterWith(flags, find(files, "cluster", clusterName, clusterSchema));
  const server = serverUrl(cluster.server ?? "");
  if (!server) {
    const needed = flags.server ? "--server needs" : `The kubeconfig needs a cluster "${clusterName ?? ""}" with`;
    throw new KubeconfigError(`${needed} an https:// server.`);
  }
  const user = find(files, "user", userName, userSchema);
  if (userName && !user && !flags.token && !flags.clientCertificate && server.protocol === "https:") {
    throw new KubeconfigError(`The kubeconfig has no user "${userName}". Add it, or pass --user.`);
  }
  return {
    server,
    proxy: proxyFor(server, cluster["proxy-url"], process.env),
    cluster,
    // As in kubectl, credentials are never sent over plain HTTP.
    user: server.protocol === "https:" ? userWith(flags, user) : impersonationIn(userWith(flags, user)),
    userName: userName ?? "anonymous",
    userFile: files.find(({ users }) => users?.some(({ name }) => name === userName))?.path,
    namespace: context.namespace?.trim() ?? "default",
  };
}

/** Reads a user from the file again, to see changes made since the kubeconfig was loaded. */
export function userIn(file: string, name: string): UserConfig | undefined {
  return find([loadFile(file)], "user", name, userSchema);
}

export function namesOf(kind: EntryKind, flags: KubeconfigOptions): string[] {
  return namesIn(loadFiles(flags), kind);
}

/** As in kubectl, `host:port` without a scheme means http://, even if certificates are configured. */
function serverUrl(text: string): URL | undefined {
  const url = URL.parse(/^[^/]+\/?$/.test(text) ? `http://${text}` : text);
  return url && /^https?:$/.test(url.protocol) ? url : undefined;
}

/**
 * Connects with the pod's service account. HTTPS_PROXY is ignored: clusters inject it into pods for outbound traffic,
 * and often leave the API server's Service out of NO_PROXY.
 */
function inCluster(flags: KubeconfigOptions): Access | undefined {
  if (!process.env.KUBERNETES_SERVICE_HOST || !process.env.KUBERNETES_SERVICE_PORT) return undefined;
  const config = new KubeConfig();
  config.loadFromCluster();
  const [cluster, user] = [config.getCurrentCluster(), config.getCurrentUser()];
  const { tokenFile } = (user?.authProvider as { config: { tokenFile: string } }).config;
  if (!cluster || !user || !existsSync(tokenFile)) return undefined;
  // @kubernetes/client-node assumes plain HTTP for some ports, which would expose the token.
  const server = cluster.server.replace(/^http:/, "https:");
  return {
    server: new URL(server),
    cluster: clusterWith(flags, { server, "certificate-authority": cluster.caFile }),
    user: userWith(flags, { tokenFile }),
    userName: user.name,
    namespace: config.contexts[0]?.namespace?.trim() ?? "default",
  };
}

function clusterWith(flags: KubeconfigOptions, cluster: ClusterConfig = {}): ClusterConfig {
  const { server, tlsServerName, certificateAuthority, insecureSkipTlsVerify } = flags;
  return {
    ...cluster,
    server: server ?? cluster.server,
    "disable-compression": flags.disableCompression ?? cluster["disable-compression"],
    "tls-server-name": tlsServerName ?? (server ? undefined : cluster["tls-server-name"]),
    ...((certificateAuthority ?? insecureSkipTlsVerify) && {
      "certificate-authority": certificateAuthority,
      "certificate-authority-data": undefined,
      "insecure-skip-tls-verify": insecureSkipTlsVerify,
    }),
  };
}

function userWith(flags: KubeconfigOptions, user: UserConfig = {}): UserConfig {
  const tokenFile = user.tokenFile ?? user["token-file"] ?? user["auth-provider"]?.config?.tokenFile;
  const merged = {
    ...user,
    token: flags.token ?? user.token,
    tokenFile: flags.token ? undefined : tokenFile,
    "client-certificate": flags.clientCertificate ?? user["client-certificate"],
    "client-key": flags.clientKey ?? user["client-key"],
    as: flags.as ?? user.as,
    "as-uid": flags.asUid ?? user["as-uid"],
    "as-groups": flags.asGroup ?? user["as-groups"],
  };
  const details = [merged["as-uid"], ...(merged["as-groups"] ?? []), ...Object.keys(user["as-user-extra"] ?? {})];
  if (!merged.as && details.some(Boolean)) {
    throw new KubeconfigError("A group, a uid or as-user-extra can be impersonated only with a user. Pass --as.");
  }
  return merged;
}

function impersonationIn(user: UserConfig): UserConfig {
  return Object.fromEntries(Object.entries(user).filter(([field]) => /^as(-|$)/.test(field)));
}

/** Returns the entry from the first file that defines `name`, with its paths resolved against that file's folder. */
function find<T extends object>(
  files: File[],
  kind: EntryKind,
  name: string | undefined,
  schema: z.ZodType<T>,
): T | undefined {
  for (const file of files) {
    const entry = file[`${kind}s`]?.find((candidate) => candidate.name === name);
    if (!name || !entry) continue;
    const fields = checked(schema, entry[kind] ?? {}, `${file.path}: ${kind} "${name}"`);
    const resolve = (relative: string): string => path.resolve(path.dirname(file.path), relative);
    const { exec, ...others } = fields as Pick<UserConfig, "exec"> & Record<string, unknown>;
    if (exec?.command.includes(path.sep)) exec.command = resolve(exec.command);
    for (const [field, value] of Object.entries(others)) {
      if (PATH_FIELDS.includes(field) && typeof value === "string") Object.assign(fields, { [field]: resolve(value) });
    }
    return fields;
  }
  return undefined;
}

function namesIn(files: File[], kind: EntryKind): string[] {
  return [...new Set(files.flatMap((file) => file[`${kind}s`]?.flatMap(({ name }) => name ?? []) ?? []))];
}

function usualPaths(): string[] {
  const listed = process.env.KUBECONFIG?.split(path.delimiter).filter(Boolean) ?? [];
  return listed.length > 0 ? listed : [path.join(homedir(), ".kube", "config")];
}

function loadFiles({ kubeconfig }: KubeconfigOptions): File[] {
  return (kubeconfig ? [kubeconfig] : usualPaths().filter((file) => existsSync(file))).map(loadFile);
}

function loadFile(file: string): File {
  let content: unknown;
  try {
    const [document] = parseAllDocuments(readFileSync(file, "utf8"), { merge: true, uniqueKeys: false });
    if (document?.errors[0]) throw document.errors[0];
    content = document?.toJS();
  } catch (error) {
    // A YAML error quotes the file, which contains credentials, so only its line number is reported.
    const { syscall, message, linePos } = error as NodeJS.ErrnoException & { linePos?: [{ line: number }] };
    throw unreadable(file, syscall ? message : `bad YAML${linePos ? ` at line ${linePos[0].line}` : ""}`);
  }
  return { ...checked(fileSchema, content ?? {}, file), path: file };
}

function checked<T>(schema: z.ZodType<T>, value: unknown, where: string): T {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  throw unreadable(where, faultsIn(result.error));
}

function unreadable(where: string, cause: string): KubeconfigError {
  return new KubeconfigError(`Cannot read the kubeconfig ${where}: ${cause}. Fix it, or pass another --kubeconfig.`);
}
