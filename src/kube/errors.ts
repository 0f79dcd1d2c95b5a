import type { V1Status } from "@kubernetes/client-node";
import * as z from "zod";
import type { Outcome } from "../api/outcomes.ts";
import { describeRequest, rbacRule, type ApiRequest } from "./request.ts";

/** The kubeconfig, or the credentials that it points to, cannot be used. */
export class KubeconfigError extends Error {
  override readonly name = "KubeconfigError";
}

/** No response arrived. If the request was a write, it may or may not have been applied. */
export class ConnectionError extends Error {
  override readonly name = "ConnectionError";
  /** Node's error code, such as ECONNRESET. */
  readonly code: string;

  constructor(server: string, cause: Error) {
    const code = "code" in cause && typeof cause.code === "string" ? cause.code : "";
    super(`Cannot reach the API server at ${server}: ${cause.message || code}`, { cause });
    this.code = code;
  }
}

/** The write may have been applied. The cause can be specific to one namespace, such as a hung admission webhook. */
export class TimeoutError extends Error {
  override readonly name = "TimeoutError";

  constructor(request: ApiRequest, timeoutMs: number) {
    const hint = request.body && request.namespace ? ". Look for an admission webhook that hangs there" : "";
    super(`Cannot ${describeRequest(request)}: timed out after ${Math.round(timeoutMs / 1000)} s${hint}`);
  }
}

/** An http:// server asked for authentication. Like kubectl, we never send credentials without TLS. */
export class PlainHttpError extends Error {
  override readonly name = "PlainHttpError";

  constructor(request: ApiRequest, code: number) {
    super(`Cannot ${describeRequest(request)}: ${code}. No credentials are sent to an http:// server; use https://`);
  }
}

export class ResponseTooLargeError extends Error {
  override readonly name = "ResponseTooLargeError";
}

/** The request was not sent, because the operator is shutting down or has lost its Lease. */
export class StoppedError extends Error {
  override readonly name = "StoppedError";
}

/** A failure that must not be retried. `outcome` is what the logs and metrics record for it. */
export class TerminalError extends Error {
  override readonly name = "TerminalError";
  readonly outcome: Outcome;

  constructor(outcome: Outcome, message: string) {
    super(message);
    this.outcome = outcome;
  }
}

const MAX_RETRY_AFTER_MS = 60_000;

/** An error body is validated, because a proxy may answer with arbitrary JSON. */
const statusSchema: z.ZodType<V1Status> = z.object({
  message: z.string(),
  details: z
    .object({ name: z.string().optional(), causes: z.array(z.object({ reason: z.string().optional() })).optional() })
    .optional()
    .catch(undefined),
});

/** An error status from the API server. */
export class ApiError extends Error {
  override readonly name = "ApiError";
  readonly code: number;
  readonly retryAfterMs?: number;
  /** The server asked us to retry later, with a 429 or with a 5xx that has Retry-After. */
  readonly isBusy: boolean;
  readonly causes: readonly (string | undefined)[];
  /** RBAC denied the request. A terminating namespace, a quota and an admission policy also answer 403. */
  readonly isRbac: boolean;
  /** The 404 is for the resource type, not for one object: the kind or this version of it is not served. */
  readonly isUnserved: boolean;
  readonly #answer: string;

  /** `body` is a Status object, or plain text from a proxy or from API Priority and Fairness. */
  constructor(request: ApiRequest, code: number, body: unknown, retryAfter?: string) {
    const status = statusSchema.safeParse(body).data;
    const answer = (status?.message ?? (typeof body === "string" ? body : "")).trim().slice(0, 512);
    const isRbac = code === 403 && / cannot \w+ resource /.test(answer);
    const advice = isRbac
      ? `. Grant ${rbacRule(request.resource, [request.verb], request.subresource)}`
      : code === 401
        ? ". The credentials were refused; check that they have not expired"
        : "";
    super(`Cannot ${describeRequest(request)}: ${code} ${answer}${advice}`);

    this.code = code;
    this.retryAfterMs = Number(retryAfter) > 0 ? Math.min(Number(retryAfter) * 1000, MAX_RETRY_AFTER_MS) : undefined;
    this.isBusy = code === 429 || (code >= 500 && retryAfter !== undefined);
    this.causes = status?.details?.causes?.map(({ reason }) => reason) ?? [];
    this.isRbac = isRbac;
    this.isUnserved = code === 404 && !status?.details?.name;
    this.#answer = answer;
  }

  /** True if a retry cannot succeed. A 403 is final only if admission control denied it, since RBAC may be fixed. */
  get isFinal(): boolean {
    if (this.code === 403) return /denied (the )?request/.test(this.#answer);
    return this.code >= 400 && this.code < 500 && ![401, 404, 408, 409, 410, 425, 429].includes(this.code);
  }
}

export function hasCode(error: unknown, ...codes: number[]): boolean {
  return error instanceof ApiError && codes.includes(error.code);
}

export function isBusy(error: unknown): boolean {
  return error instanceof ApiError && error.isBusy;
}

/** The resourceVersion of a list or watch has been compacted away, or is ahead of an etcd that was restored. */
export function isExpiry(error: unknown): boolean {
  return hasCode(error, 410) || (error instanceof ApiError && error.causes.includes("ResourceVersionTooLarge"));
}

/** For `.catch()`: turns a 404 into undefined, and rethrows any other error. */
export function ifNotFound(error: unknown): undefined {
  if (hasCode(error, 404)) return undefined;
  throw error;
}

/** Like `ifNotFound`, but rethrows if the API version is no longer served, because the object may still exist. */
export function ifNoSuchObject(error: unknown): undefined {
  if (error instanceof ApiError && error.code === 404 && !error.isUnserved) return undefined;
  throw error;
}
