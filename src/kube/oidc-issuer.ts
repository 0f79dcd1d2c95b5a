/**
 * The two requests that renew an OIDC token, made as client-go makes them. OIDC libraries validate the issuer's answer
 * and discard it if a check fails, which would lose the new refresh token. The API server validates the id-token anyway.
 */
import { once } from "node:events";
import type { IncomingMessage } from "node:http";
import https from "node:https";
import * as z from "zod";
import { distinct } from "../api/collections.ts";
import { secureContextOf } from "./certificates.ts";
import { proxyAgent } from "./proxy-agent.ts";
import { proxyFor } from "./proxy.ts";
import { jsonOrText, readBody } from "./response.ts";

export interface OidcClient {
  issuer: string;
  id: string;
  secret?: string;
  ca?: Buffer;
}

interface Answer {
  status: number;
  location?: string;
  fields: z.output<typeof answerSchema>;
}

export const ISSUER_TIMEOUT_MS = 30_000;
const MAX_REDIRECTS = 10;
const MAX_ANSWER_BYTES = 1024 * 1024;

/** A field of the wrong type reads as absent, so that it cannot cost us the other fields. */
const field = z.string().min(1).optional().catch(undefined);
const answerSchema = z.object({ token_endpoint: field, id_token: field, refresh_token: field, error: field }).catch({});

export async function discoverTokenEndpoint({ issuer, ca }: OidcClient): Promise<URL> {
  const signal = AbortSignal.timeout(ISSUER_TIMEOUT_MS);
  let url = new URL(`${issuer.replace(/\/$/, "")}/.well-known/openid-configuration`);
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    const { status, location, fields } = await send(url, ca, { signal });
    if (status === 200 && fields.token_endpoint) return new URL(fields.token_endpoint);
    if (!location) throw new Error(`${url.href} answered ${status}, with no token_endpoint`);
    url = new URL(location, url);
  }
  throw new Error(`its discovery document redirects more than ${MAX_REDIRECTS} times`);
}

/** Sends the client's credentials by Basic authentication, and if the issuer refuses that, in the form. */
export async function redeemRefreshToken(
  endpoint: URL,
  { id, secret, ca }: OidcClient,
  refreshToken: string,
): Promise<Answer["fields"]> {
  const signal = AbortSignal.timeout(ISSUER_TIMEOUT_MS);
  const basic = btoa(`${encodeURIComponent(id)}:${encodeURIComponent(secret ?? "")}`);
  const attempts = [
    { headers: { authorization: `Basic ${basic}` } },
    { form: { client_id: id, ...(secret && { client_secret: secret }) } },
  ];

  const refusals: string[] = [];
  for (const attempt of attempts) {
    const headers = { "content-type": "application/x-www-form-urlencoded", ...attempt.headers };
    const form = new URLSearchParams({ grant_type: "refresh_token", refresh_token: refreshToken, ...attempt.form });
    const { status, fields } = await send(endpoint, ca, { method: "POST", headers, signal }, form.toString());
    if (fields.refresh_token ?? fields.id_token ?? (status === 200 && !fields.error)) return fields;
    refusals.push(fields.error ?? `it answered ${status}`);
    // After a server error the token may have been used, and some issuers end the session if it is sent again.
    if (status >= 500) break;
  }
  throw new Error(distinct(refusals).join(", then ") + (refusals.includes("invalid_grant") ? ". Log in again" : ""));
}

/** Uses `node:https`, because Node's `fetch` accepts neither a certificate authority nor a proxy. */
async function send(url: URL, ca: Buffer | undefined, options: https.RequestOptions, body?: string): Promise<Answer> {
  if (url.protocol !== "https:") throw new Error(`${url.origin} is not an https:// address`);
  const tls = { secureContext: secureContextOf({ ca }) };
  const proxy = proxyFor(url, undefined, process.env);
  const agent = proxy
    ? proxyAgent(proxy, url, tls, { secureContext: secureContextOf({ ca }, { andSystem: true }) })
    : new https.Agent(tls);
  const request = https.request(url, { ...options, agent }).end(body);
  const [response] = (await once(request, "response")) as [IncomingMessage];
  const content = jsonOrText(await readBody(response, MAX_ANSWER_BYTES));
  // Some issuers answer with a form instead of JSON.
  const fields = typeof content === "string" ? Object.fromEntries(new URLSearchParams(content)) : content;
  return { status: response.statusCode ?? 0, location: response.headers.location, fields: answerSchema.parse(fields) };
}
