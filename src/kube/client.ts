/** Requests to the API server, on `node:https`. The library's generated clients open a new TLS connection for each. */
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
import { lines } from "./lines.ts";
import { acceptOf, describeRequest, METHODS, pathOf, type ApiRequest } from "./request.ts";
import { jsonOrText, readText, warningsIn } from "./response.ts";

export interface ClientOptions {
  rateLimiter?: RateLimiter;
  /** Once it aborts, nothing more is sent. What is on its way may finish. */
  signal?: AbortSignal;
  /** Asked at the last moment before each request. */
  maySend?: () => boolean;
  timeoutMs?: number;
  /** Which failures to wait out. By default none, as a controller's queue tries again and does other work meanwhile. */
  retries?: ApiRequest["retries"];
  /** Told the text of each of the server's Warning headers. */
  onWarning?: (text: string) => void;
  /** The code is 0 when no response came. */
  onResponse?: (request: ApiRequest, code: number, elapsedMs: number, error?: unknown) => void;
}

/** All that most users of a client need. */
export type Sender = Pick<Client, "send">;

const TIMEOUT_MS = 10_000;
const LIST_TIMEOUT_MS = 30_000;
/**
 * When one connection goes silent, its idle neighbours are dead too. This is less than a timeout, so they have all
 * been closed by the time that a request is tried again.
 */
const KEEP_ALIVE_MS = 8000;
/** As in client-go. */
const MAX_RETRIES = 10;
const MAX_BACKOFF_MS = 4000;
/** All the waits of one request, which must end well before the liveness probe takes its caller for stuck. */
const MAX_WAITING_MS = 120_000;
/** Room for one object of the API server's largest size, with every byte escaped. */
export const MAX_OBJECT_BYTES = 20 * 1024 * 1024;

/** Has its own connections and its own rate limiter, so that no other client's load can starve it. */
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

  /** The response's JSON. */
  send(request: ApiRequest): Promise<unknown> {
    return this.#retrying(request, async (response) => {
      const text = await readText(response, request.maxBytes ?? MAX_OBJECT_BYTES);
      request.onSize?.(text.length);
      const body = jsonOrText(text);
      if (typeof body === "string") throw new Error("the response is not JSON");
      return body;
    });
  }

  /** The response's lines as they come. The timeout covers them all. */
  async stream(request: ApiRequest): Promise<AsyncIterable<string>> {
    return this.#linesOf(await this.#retrying(request, (response) => response));
  }

  /** Also ends the requests in flight. */
  close(): void {
    void this.#pool?.agent.then((agent) => {
      agent.destroy();
    });
  }

  /** Every request of ours is safe to repeat. */
  async #retrying<T>(request: ApiRequest, read: (response: IncomingMessage) => T | Promise<T>): Promise<T> {
    const retries = request.retries ?? this.#options.retries;
    let hasReloaded = false;
    for (let failures = 0, waitedMs = 0; ;) {
      try {
        return await this.#attempt(request, read);
      } catch (error) {
        // Tokens rotate, so one 401 is routine.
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
      const body = jsonOrText(await readText(response, MAX_OBJECT_BYTES));
      const refusal = new ApiError(request, code, body, response.headers["retry-after"]);
      const isUnknown = code === 401 || refusal.message.includes('User "system:anonymous"');
      throw isUnknown && this.#credentials.server.protocol === "http:" ? new PlainHttpError(request, code) : refusal;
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
      const giveUp = (error: Error): void => {
        (response ?? outgoing).destroy(error);
        // A request that still waits for a proxy's tunnel says nothing when it is destroyed.
        reject(error);
      };
      const cancelTimeout = systemClock.after(timeoutMs, () => {
        giveUp(new TimeoutError(request, timeoutMs));
      });
      // Not Node's own `signal`: aborted just as the response ends, that raises an error on a socket with no listener.
      const abort = (): void => {
        giveUp(new Error("the request was given up"));
      };
      signal?.addEventListener("abort", abort);
      outgoing.on("error", reject).on("close", () => {
        cancelTimeout();
        signal?.removeEventListener("abort", abort);
      });
      // With a string, Node would encode the headers as UTF-8 too, and they are bytes already.
      outgoing.end(body && Buffer.from(JSON.stringify(body)));
    });
  }

  /** New certificates need new connections. The old ones close once they are idle. */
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
