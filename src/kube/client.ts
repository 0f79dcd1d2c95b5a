/**
 * Sends requests to the API server over `node:https`, with keep-alive. The generated clients of @kubernetes/client-node
 * are not used, because they open a new TLS connection for every request.
 */
import http, { type IncomingMessage } from "node:http";
import https from "node:https";
import { urlToHttpOptions } from "node:url";
import { USER_AGENT } from "../api/version.ts";
import { backoffMs, clusterTime, retryAfterOf, sleep, systemClock } from "../runtime/clock.ts";
import type { RateLimiter } from "../runtime/rate-limiter.ts";
import type { Certificates, Credentials, Identity } from "./credentials.ts";
import {
  ApiError,
  ConnectionError,
  hasCode,
  PlainHttpError,
  ResponseTooLargeError,
  StoppedError,
  TimeoutError,
} from "./errors.ts";
import { acceptOf, describeRequest, METHODS, pathOf, PROTOBUF, type ApiRequest } from "./request.ts";
import { jsonOrText, lines, readBody, warningsIn } from "./response.ts";

export interface ClientOptions {
  rateLimiter?: RateLimiter;
  /** After this signal aborts, no new request is sent. Requests in flight may finish. */
  signal?: AbortSignal;
  /** Checked immediately before each request, so that a replica that has lost its Lease sends nothing. */
  maySend?: () => boolean;
  timeoutMs?: number;
  /** Which errors the client retries itself. By default none, because a controller retries through its work queue. */
  retries?: ApiRequest["retries"];
  /** Called with the text of each `Warning` header. */
  onWarning?: (text: string) => void;
  /** Called after each attempt. `code` is the HTTP status, or 0 if there was no response. */
  onResponse?: (request: ApiRequest, code: number, elapsedMs: number, error?: unknown) => void;
}

export type Sender = Pick<Client, "send">;

const TIMEOUT_MS = 10_000;
const LIST_TIMEOUT_MS = 30_000;
/**
 * How long an idle connection is kept. When one connection stops responding, the idle ones are usually dead too. This
 * is shorter than the request timeout, so they have all been closed before a timed-out request is retried.
 */
const KEEP_ALIVE_MS = 8000;
/** The same number of retries as client-go. */
const MAX_RETRIES = 10;
const MAX_BACKOFF_MS = 4000;
/** The total backoff for one request. It must end well before the liveness probe reports the caller as stuck. */
const MAX_WAITING_MS = 120_000;
/** Enough for the largest object that the API server stores, even if JSON escapes every byte. */
export const MAX_OBJECT_BYTES = 20 * 1024 * 1024;

/** Each client has its own connection pool and rate limiter, so load on one cannot starve another. */
export class Client {
  readonly #credentials: Credentials;
  readonly #options: ClientOptions;
  readonly #server: { hostname?: string | null; port?: string | number | null; prefix: string };
  #pool?: { certificates: Certificates; agent: Promise<http.Agent> };

  constructor(credentials: Credentials, options: ClientOptions = {}) {
    const { hostname, port } = urlToHttpOptions(credentials.server);
    this.#credentials = credentials;
    this.#options = options;
    this.#server = { hostname, port, prefix: credentials.server.pathname.replace(/\/$/, "") };
  }

  /** Returns the parsed body, or throws one of the errors in errors.ts. */
  send(request: ApiRequest): Promise<unknown> {
    return this.#retrying(request, async (response) => {
      const body = await bodyOf(response, request);
      if (typeof body === "string") throw new Error("the response is not JSON");
      return body;
    });
  }

  /** Returns the body line by line, for a watch. The timeout applies to the whole stream. */
  async stream(request: ApiRequest): Promise<AsyncIterable<string>> {
    return this.#linesOf(await this.#retrying(request, (response) => response));
  }

  /** Closes all connections, including those with a request in flight. */
  close(): void {
    void this.#pool?.agent.then((agent) => {
      agent.destroy();
    });
  }

  /** Retrying is safe for every verb: our creates have fixed names, and our updates carry a resourceVersion. */
  async #retrying<T>(request: ApiRequest, read: (response: IncomingMessage) => T | Promise<T>): Promise<T> {
    const retries = request.retries ?? this.#options.retries;
    let hasReloaded = false;
    for (let failures = 0, waitedMs = 0; ;) {
      try {
        return await this.#attempt(request, read);
      } catch (error) {
        // Tokens rotate, so after the first 401 we reload the credentials and try again.
        if (hasCode(error, 401) && !hasReloaded) {
          hasReloaded = true;
          this.#credentials.reload();
          continue;
        }
        const waitMs = retryAfterOf(error) ?? backoffMs(failures + 1, MAX_BACKOFF_MS);
        if (!retries?.(error) || ++failures > MAX_RETRIES || (waitedMs += waitMs) > MAX_WAITING_MS) throw error;
        await sleep(systemClock, waitMs, AbortSignal.any([request.signal ?? [], this.#options.signal ?? []].flat()));
      }
    }
  }

  async #attempt<T>(request: ApiRequest, read: (response: IncomingMessage) => T | Promise<T>): Promise<T> {
    const { rateLimiter, signal, maySend, onResponse, onWarning } = this.#options;
    const waitMs = rateLimiter?.reserve() ?? 0;
    if (waitMs > 0) await sleep(systemClock, waitMs, signal);
    const { headers, certificates } = await this.#credentials.get();
    const agent = await this.#agentFor(certificates);
    if (signal?.aborted || request.signal?.aborted || maySend?.() === false) {
      throw new StoppedError(`Did not ${describeRequest(request)}: stopping`);
    }

    const sentAt = systemClock.now();
    let code = 0;
    let failure: Error | undefined;
    try {
      const response = await this.#open(request, agent, headers);
      code = response.statusCode ?? 0;
      if (response.headers.warning) for (const text of warningsIn(response.headers.warning)) onWarning?.(text);
      if (code >= 200 && code < 300) {
        // Only a success is sure to come from the API server. An error page may carry a load balancer's time.
        clusterTime.observe(response.headers.date, systemClock.now() - sentAt);
        return await read(response);
      }
      const body = await bodyOf(response, request);
      const refusal = new ApiError(request, code, body, response.headers["retry-after"]);
      const isUnauthenticated = code === 401 || refusal.message.includes('User "system:anonymous"');
      throw isUnauthenticated && this.#credentials.server.protocol === "http:"
        ? new PlainHttpError(request, code)
        : refusal;
    } catch (error) {
      throw (failure = this.#classify(error as Error));
    } finally {
      onResponse?.(request, code, systemClock.now() - sentAt, failure);
    }
  }

  #open(request: ApiRequest, agent: http.Agent, credentials: Identity["headers"]): Promise<IncomingMessage> {
    const { hostname, port, prefix } = this.#server;
    const { verb, body, signal } = request;
    const usualMs = this.#credentials.timeoutMs ?? (verb === "list" ? LIST_TIMEOUT_MS : TIMEOUT_MS);
    const timeoutMs = request.timeoutMs ?? this.#options.timeoutMs ?? usualMs;
    const headers: Identity["headers"] = { accept: acceptOf(request), "user-agent": USER_AGENT, ...credentials };
    if (verb === "list" && this.#credentials.acceptsGzip) headers["accept-encoding"] = "gzip";
    if (body) headers["content-type"] = verb === "patch" ? "application/merge-patch+json" : "application/json";
    if (request.isApply) headers["content-type"] = "application/apply-patch+yaml";

    return new Promise((resolve, reject) => {
      let response: IncomingMessage | undefined;
      const outgoing = (this.#credentials.server.protocol === "http:" ? http : https).request(
        { agent, hostname, port, method: METHODS[verb], path: prefix + pathOf(request), headers },
        (incoming) => {
          resolve((response = incoming));
        },
      );
      const fail = (error: Error): void => {
        (response ?? outgoing).destroy(error);
        // A request that is still waiting for a proxy tunnel emits no error when it is destroyed.
        reject(error);
      };
      const cancelTimeout = systemClock.after(timeoutMs, () => {
        fail(new TimeoutError(request, timeoutMs));
      });
      // Node's `signal` option is not used: if it aborts just as the response ends, a socket emits an unhandled error.
      const abort = (): void => {
        fail(new Error("the request was aborted"));
      };
      signal?.addEventListener("abort", abort);
      outgoing.on("error", reject).on("close", () => {
        cancelTimeout();
        signal?.removeEventListener("abort", abort);
      });
      // Given a string body, Node would also encode the headers as UTF-8, and impersonation headers are already
      // encoded.
      outgoing.end(body && Buffer.from(JSON.stringify(body)));
    });
  }

  /** Starts a new connection pool when the certificates change. The old connections close once they are idle. */
  #agentFor(certificates: Certificates): Promise<http.Agent> {
    if (this.#pool?.certificates !== certificates) {
      this.#pool = { certificates, agent: this.#credentials.newAgent(certificates, KEEP_ALIVE_MS) };
    }
    return this.#pool.agent;
  }

  async *#linesOf(response: IncomingMessage): AsyncIterable<string> {
    try {
      yield* lines(response, MAX_OBJECT_BYTES);
    } catch (error) {
      throw this.#classify(error as Error);
    }
  }

  #classify(error: Error): Error {
    const isOurs = [ApiError, PlainHttpError, TimeoutError, ResponseTooLargeError].some(
      (kind) => error instanceof kind,
    );
    return isOurs ? error : new ConnectionError(this.#credentials.server.origin, error);
  }
}

/** The parsed body, or its text if it is neither protobuf nor JSON. */
async function bodyOf(response: IncomingMessage, { maxBytes, onSize, decodeProtobuf }: ApiRequest): Promise<unknown> {
  const body = await readBody(response, maxBytes ?? MAX_OBJECT_BYTES);
  onSize?.(body.length);
  return decodeProtobuf && response.headers["content-type"] === PROTOBUF ? decodeProtobuf(body) : jsonOrText(body);
}
