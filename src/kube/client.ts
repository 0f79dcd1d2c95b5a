/** Requests to the API server, on `node:https`. The library's generated clients open a new TLS connection for each. */
import http, { type IncomingMessage } from "node:http";
import https from "node:https";
import { urlToHttpOptions } from "node:url";
import { USER_AGENT } from "../api/version.ts";
import { sleep, systemClock } from "../runtime/clock.ts";
import type { RateLimiter } from "../runtime/rate-limiter.ts";
import type { Certificates, Credentials, Identity } from "./credentials.ts";
import { ApiError, ConnectionError, hasCode, ResponseTooLargeError, StoppedError, TimeoutError } from "./errors.ts";
import { lines } from "./lines.ts";
import { acceptOf, describeRequest, METHODS, pathOf, type ApiRequest } from "./request.ts";

export interface ClientOptions {
  rateLimiter?: RateLimiter;
  /** Once it aborts, nothing more is sent. What is on its way may finish. */
  signal?: AbortSignal;
  /** Asked at the last moment before each request. */
  maySend?: () => boolean;
  timeoutMs?: number;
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
    return this.#authenticated(request, async (response) => {
      const text = await readText(response, request.maxBytes ?? MAX_OBJECT_BYTES);
      request.onSize?.(text.length);
      const body = jsonOrText(text);
      if (typeof body === "string") throw new Error("the response is not JSON");
      return body;
    });
  }

  /** The response's lines as they come. The timeout covers them all. */
  async stream(request: ApiRequest): Promise<AsyncIterable<string>> {
    return this.#linesOf(await this.#authenticated(request, (response) => response));
  }

  /** Also ends the requests in flight. */
  close(): void {
    void this.#pool?.agent.then((agent) => {
      agent.destroy();
    });
  }

  /** Tokens rotate, so a 401 is routine. Every request of ours is safe to repeat. */
  #authenticated<T>(request: ApiRequest, read: (response: IncomingMessage) => T | Promise<T>): Promise<T> {
    return this.#attempt(request, read).catch((error: unknown) => {
      if (!hasCode(error, 401)) throw error;
      this.#credentials.reload();
      return this.#attempt(request, read);
    });
  }

  async #attempt<T>(request: ApiRequest, read: (response: IncomingMessage) => T | Promise<T>): Promise<T> {
    const { rateLimiter, signal, maySend, onResponse } = this.#options;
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
      if (code >= 200 && code < 300) return await read(response);
      const body = jsonOrText(await readText(response, MAX_OBJECT_BYTES));
      throw new ApiError(request, code, body, response.headers["retry-after"]);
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
    if (body) headers["content-type"] = verb === "patch" ? "application/merge-patch+json" : "application/json";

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
    const isOurs = [ApiError, TimeoutError, ResponseTooLargeError].some((kind) => error instanceof kind);
    return isOurs ? error : new ConnectionError(this.#credentials.server.origin, error);
  }
}

function readText(response: IncomingMessage, maxBytes: number): Promise<string> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let size = 0;
    response.on("error", reject).on("data", (chunk: Buffer) => {
      if ((size += chunk.length) <= maxBytes) chunks.push(chunk);
      else response.destroy(new ResponseTooLargeError(`The response is over ${maxBytes >> 20} MiB`));
    });
    response.on("end", () => {
      resolve(Buffer.concat(chunks).toString());
    });
  });
}

function jsonOrText(body: string): unknown {
  try {
    return JSON.parse(body);
  } catch {
    return body;
  }
}
