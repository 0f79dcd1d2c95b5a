/**
 * The kubeconfig auth-provider "oidc". Many issuers accept each refresh token only once, so kubectl is logged out if we
 * use one and do not save its replacement. We therefore check that the kubeconfig can be updated before asking, let one
 * process renew at a time, postpone signals meanwhile, and save the issuer's answer before looking at it.
 */
import { accessSync, constants, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { bufferFromFileOrString } from "@kubernetes/client-node/dist/config.js";
import { OpenIDConnectAuth } from "@kubernetes/client-node/dist/oidc_auth.js";
import pRetry from "p-retry";
import { parseAllDocuments, visit } from "yaml";
import { PROGRAM } from "../api/names.ts";
import { withoutInterruption } from "../runtime/shutdown.ts";
import type { ProviderConfig } from "./kubeconfig-schema.ts";
import { userIn, type Access } from "./kubeconfig.ts";
import { discoverTokenEndpoint, ISSUER_TIMEOUT_MS, redeemRefreshToken } from "./oidc-issuer.ts";
import type { IssuedCredential } from "./user.ts";

/** Like kubectl, we treat a token as expired this much early, so that it cannot expire while a request is in flight. */
const EXPIRY_MARGIN_MS = 10_000;
/** kubectl holds its lock only while it writes the file. */
const KUBECTL_LOCK_WAIT_MS = 1000;
/** No renewal takes this long, so an older renewal lock was left by a process that was killed. */
const STALE_LOCK_MS = 2 * ISSUER_TIMEOUT_MS + 10_000;

export async function idToken({ user, userName, userFile = "" }: Access): Promise<IssuedCredential> {
  const loaded = unexpiredToken(user["auth-provider"]?.config);
  if (loaded) return loaded;

  // This is not kubectl's lock. If we held that during a request, a kubectl that renews meanwhile could not save.
  const renewalLock = `${userFile}.${PROGRAM}.lock`;
  const readConfig = (): ProviderConfig => userIn(userFile, userName)?.["auth-provider"]?.config ?? {};
  // Another process may renew the token at any point, so the file is read again before each step.
  const saved = unexpiredToken(readConfig());
  if (saved) return saved;
  await acquireLock(renewalLock, STALE_LOCK_MS + 1000, STALE_LOCK_MS).catch(cannotSave);
  return withoutInterruption(async () => {
    try {
      const config = readConfig();
      return unexpiredToken(config) ?? credentialOf(await renew(config, userFile));
    } catch (error) {
      const renewedByKubectl = unexpiredToken(readConfig());
      if (renewedByKubectl) return renewedByKubectl;
      throw error;
    } finally {
      rmSync(renewalLock, { force: true });
    }
  });
}

function unexpiredToken(config?: ProviderConfig): IssuedCredential | undefined {
  const credential = credentialOf(config?.["id-token"]);
  return credential.expiresAt > Date.now() ? credential : undefined;
}

function credentialOf(token = ""): IssuedCredential {
  try {
    return { token, expiresAt: OpenIDConnectAuth.expirationFromToken(token) * 1000 - EXPIRY_MARGIN_MS };
  } catch {
    return { token, expiresAt: 0 };
  }
}

async function renew(config: ProviderConfig, file: string): Promise<string> {
  const { "refresh-token": refreshToken, "idp-issuer-url": issuer, "client-id": id, "client-secret": secret } = config;
  if (!refreshToken || !issuer || !id) {
    throw new Error(
      'the auth-provider "oidc" has no current id-token, and needs a refresh-token, an idp-issuer-url and a client-id to renew it. Log in again',
    );
  }
  const ca = bufferFromFileOrString(config["idp-certificate-authority"], config["idp-certificate-authority-data"]);
  const client = { issuer, id, secret, ca: ca ?? undefined };

  await assertCanSave(file, refreshToken).catch(cannotSave);
  const { id_token: token, refresh_token: next = refreshToken } = await discoverTokenEndpoint(client)
    .then((endpoint) => redeemRefreshToken(endpoint, client, refreshToken))
    .catch((cause: unknown) => {
      throw new Error(`${issuer} did not renew the id-token: ${(cause as Error).message}`, { cause });
    });
  await save(file, refreshToken, { "refresh-token": next, ...(token && { "id-token": token }) }).catch(cannotSave);
  if (!token) throw new Error(`${issuer} gave no id-token. Log in again, with the scope "openid"`);
  return token;
}

async function assertCanSave(file: string, refreshToken: string): Promise<void> {
  await acquireLock(`${file}.lock`, KUBECTL_LOCK_WAIT_MS);
  rmSync(`${file}.lock`);
  accessSync(file, constants.W_OK);
  withTokens(file, refreshToken, {});
}

/** Writes in place, as kubectl does, because the file may be a symbolic link or a mount. */
async function save(file: string, usedToken: string, tokens: Record<string, string>): Promise<void> {
  // The old token is already used up, so writing without kubectl's lock is better than not writing.
  const isLocked = await acquireLock(`${file}.lock`, KUBECTL_LOCK_WAIT_MS).then(
    () => true,
    () => false,
  );
  try {
    writeFileSync(file, withTokens(file, usedToken, tokens));
  } finally {
    if (isLocked) rmSync(`${file}.lock`);
  }
}

function cannotSave(cause: unknown): never {
  throw new Error(`a renewed id-token cannot be saved: ${(cause as Error).message}`, { cause });
}

/** Creates a lock file, waiting up to `waitMs` for its holder. The file is not empty, so a full disk fails here. */
function acquireLock(lock: string, waitMs: number, staleMs = Infinity): Promise<void> {
  const create = (): void => {
    const existing = statSync(lock, { throwIfNoEntry: false });
    if (existing && Date.now() - existing.mtimeMs > staleMs) rmSync(lock, { force: true });
    writeFileSync(lock, `${process.pid}\n`, { flag: "wx" });
  };
  return pRetry(create, {
    retries: waitMs / 50,
    minTimeout: 50,
    factor: 1,
    shouldRetry: ({ error }) => (error as NodeJS.ErrnoException).code === "EEXIST",
  });
}

/** The kubeconfig's text with `tokens` set for every user that has `usedToken`. Comments are preserved. */
function withTokens(file: string, usedToken: string, tokens: Record<string, string>): string {
  // The failsafe schema reads every value as a string, so that a value such as 0123 is written back unchanged.
  const documents = parseAllDocuments(readFileSync(file, "utf8"), { schema: "failsafe", uniqueKeys: false });
  let users = 0;
  const texts = documents.map((document) => {
    visit(document, {
      Map(_, map) {
        if (map.get("refresh-token") !== usedToken) return;
        users++;
        for (const [field, token] of Object.entries(tokens)) map.set(field, token);
      },
    });
    // With double quotes, a kubeconfig in JSON stays valid JSON.
    return document.toString({ lineWidth: 0, indentSeq: false, defaultStringType: "QUOTE_DOUBLE" });
  });
  if (users === 0) throw new Error(`the refresh-token in ${file} is a YAML alias, or has just been changed`);
  return texts.join("");
}
