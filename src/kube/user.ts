/** Builds the Authorization and Impersonate-* headers from the static fields of a kubeconfig user. */
import { readFileSync } from "node:fs";
import type { Pem } from "./certificates.ts";
import type { UserConfig } from "./kubeconfig-schema.ts";

export type Headers = Record<string, string | string[]>;

/** A credential that was obtained from an exec plugin or an OIDC issuer. */
export interface IssuedCredential {
  token?: string;
  pem?: Pem;
  /** In epoch milliseconds, compared with this machine's clock. Infinity if the credential has no expiry. */
  expiresAt: number;
}

const REPLACEMENTS: Record<string, string> = { gcp: "gke-gcloud-auth-plugin", azure: "kubelogin" };

export function authorizationOf(user: UserConfig): string | undefined {
  const { username, password = "", "auth-provider": provider } = user;
  const token = tokenOf(user);
  if (token) return `Bearer ${token}`;
  if (username) return `Basic ${Buffer.from(`${username}:${password}`).toString("base64")}`;
  return provider && provider.name !== "oidc" ? `Bearer ${cachedProviderToken(provider)}` : undefined;
}

export function impersonationOf({
  as,
  "as-uid": uid,
  "as-groups": groups,
  "as-user-extra": extra,
}: UserConfig): Headers {
  const headers: Headers = {};
  const add = (name: string, values: string[] = []): void => {
    // Node sends each character of a header as one byte, and the API server reads UTF-8.
    if (values.length > 0)
      headers[`Impersonate-${name}`] = values.map((value) => Buffer.from(value).toString("latin1"));
  };
  if (as) add("User", [as]);
  if (uid) add("Uid", [uid]);
  add("Group", groups);
  for (const [key, values] of Object.entries(extra ?? {})) {
    add(`Extra-${encodeURIComponent(key).replaceAll("(", "%28").replaceAll(")", "%29")}`, values);
  }
  return headers;
}

/** Prefers `tokenFile` to `token`, because the file is the one that gets rotated. */
function tokenOf({ token, tokenFile }: UserConfig): string | undefined {
  if (!tokenFile) return token?.trim();
  try {
    const current = readFileSync(tokenFile, "utf8").trim();
    if (!current) throw new Error(`the token file ${tokenFile} is empty`);
    return current;
  } catch (error) {
    if (token) return token.trim();
    throw error;
  }
}

/** kubectl has removed every auth-provider but oidc. We still use such a provider's cached token until it expires. */
function cachedProviderToken({ name, config }: NonNullable<UserConfig["auth-provider"]>): string {
  const { "access-token": token, expiry = "", "expires-on": seconds } = config ?? {};
  if (token && (Date.parse(expiry) || Number(seconds) * 1000 || Infinity) > Date.now()) return token;
  throw new Error(`the auth-provider "${name}" is not supported. Use ${REPLACEMENTS[name] ?? "an exec plugin"}`);
}
