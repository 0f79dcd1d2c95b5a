/** Keeps the credentials for one cluster up to date, and creates the connection pools that use them. */
import http from "node:http";
import https from "node:https";
import type { ConnectionOptions } from "node:tls";
import { isDeepStrictEqual } from "node:util";
import { bufferFromFileOrString } from "@kubernetes/client-node/dist/config.js";
import { secureContextOf, type Pem } from "./certificates.ts";
import { KubeconfigError } from "./errors.ts";
import { loadAccess, type Access, type KubeconfigOptions } from "./kubeconfig.ts";
import { authorizationOf, impersonationOf, type Headers, type IssuedCredential } from "./user.ts";

export interface Certificates {
  pem: Pem;
  /**
   * `pem`, parsed once. An agent that is given PEM text parses it for each connection and hashes it for each request.
   */
  options: ConnectionOptions;
}

export interface Identity {
  headers: Headers;
  /** This object is replaced only when the certificates change, so callers can compare it by identity. */
  certificates: Certificates;
}

const REFRESH_MS = 60_000;
/** Limits reloads, so that a burst of 401s does not start an exec plugin for each one. */
const MIN_RELOAD_MS = 1000;
/** The delay after a failed refresh, as long as the previous credentials are still usable. */
const RETRY_REFRESH_MS = 10_000;

export class Credentials {
  readonly server: URL;
  /** The namespace of the kubeconfig context or, inside a cluster, of our own pod. */
  readonly namespace: string;
  /** From `--request-timeout`. */
  readonly timeoutMs?: number;
  readonly acceptsGzip: boolean;
  readonly #options: KubeconfigOptions;
  readonly #access: Access;
  readonly #onRefreshFailed?: (error: unknown) => void;
  /** The latest load of the kubeconfig. Only its user is used: the cluster always comes from `#access`. */
  #login: Access;
  #issued?: IssuedCredential;
  #identity?: Promise<Identity>;
  #identityWorks = false;
  /** The refresh in progress. Only one runs at a time, so that two exec plugins never prompt on the same terminal. */
  #refreshing?: Promise<Identity>;
  #certificates?: Certificates;
  #staleAt = 0;
  #reloadedAt = -Infinity;

  /** `onRefreshFailed` reports a failed refresh that no request sees, because the previous credentials stay in use. */
  constructor(options: KubeconfigOptions, onRefreshFailed?: (error: unknown) => void) {
    this.#options = options;
    this.#onRefreshFailed = onRefreshFailed;
    this.#access = loadAccess(options);
    this.#login = this.#access;
    this.server = this.#access.server;
    this.namespace = this.#access.namespace;
    this.timeoutMs = options.requestTimeout;
    this.acceptsGzip = !this.#access.cluster["disable-compression"];
  }

  get(): Promise<Identity> {
    if (this.#identity && performance.now() <= this.#staleAt) return this.#identity;
    this.#refreshing ??= this.#refresh();
    // Keep using the previous credentials during the refresh. If they expire first, the 401 triggers `reload`.
    return (this.#identity ??= this.#refreshing);
  }

  /** Called after a 401. Reads the kubeconfig again, and forgets any token from an exec plugin or an OIDC issuer. */
  reload(): void {
    if (performance.now() - this.#reloadedAt < MIN_RELOAD_MS) return;
    this.#reloadedAt = performance.now();
    const access = loadAccess(this.#options);
    // The user may have switched contexts, and another cluster's credentials must not be sent to this one.
    this.#login = access.server.href === this.server.href ? access : this.#access;
    [this.#identity, this.#identityWorks, this.#issued] = [undefined, false, undefined];
  }

  /** A new pool of connections, through the proxy if there is one. */
  async newAgent({ pem, options }: Certificates, idleMs: number): Promise<http.Agent> {
    const settings = { keepAlive: true, timeout: idleMs, ...options };
    const { proxy } = this.#access;
    if (!proxy) return new (this.server.protocol === "http:" ? http : https).Agent(settings);
    // kubectl verifies an https:// proxy with the cluster's authority, and other programs with the system's. Trust
    // both.
    const secureContext = proxy.protocol === "https:" ? secureContextOf(pem, { andSystem: true }) : undefined;
    const { proxyAgent } = await import("./proxy-agent.ts");
    return proxyAgent(proxy, this.server, settings, { secureContext, rejectUnauthorized: options.rejectUnauthorized });
  }

  #refresh(): Promise<Identity> {
    const next = this.#fetch();
    const staleIn = (ms: number): void => {
      [this.#staleAt, this.#refreshing] = [performance.now() + Math.max(ms, MIN_RELOAD_MS), undefined];
    };
    next.then(
      () => {
        staleIn(Math.min(REFRESH_MS, (this.#issued?.expiresAt ?? Infinity) - Date.now()));
        [this.#identity, this.#identityWorks] = [next, true];
      },
      (error: unknown) => {
        staleIn(this.#identityWorks ? RETRY_REFRESH_MS : MIN_RELOAD_MS);
        this.#issued = undefined;
        if (this.#identityWorks) this.#onRefreshFailed?.(error);
        else this.#identity = next;
      },
    );
    return next;
  }

  async #fetch(): Promise<Identity> {
    const [{ cluster }, { user, userName }] = [this.#access, this.#login];
    try {
      let authorization = authorizationOf(user);
      const pem: Pem = {
        ca:
          bufferFromFileOrString(cluster["certificate-authority"], cluster["certificate-authority-data"]) ?? undefined,
        cert: bufferFromFileOrString(user["client-certificate"], user["client-certificate-data"]) ?? undefined,
        key: bufferFromFileOrString(user["client-key"], user["client-key-data"]) ?? undefined,
      };
      if (!authorization) {
        if (!this.#issued || this.#issued.expiresAt <= Date.now()) this.#issued = await this.#issue(pem);
        if (this.#issued?.token) authorization = `Bearer ${this.#issued.token.trim()}`;
        Object.assign(pem, this.#issued?.pem);
      }
      const headers = { ...(authorization && { authorization }), ...impersonationOf(user) };
      return { headers, certificates: this.#certificatesIn(pem) };
    } catch (error) {
      const cause = (error as Error).message.trim().replace(/\s+/g, " ").replace(/\.?$/, ".");
      throw new KubeconfigError(`Cannot get credentials for user "${userName}": ${cause}`);
    }
  }

  async #issue({ ca, cert }: Pem): Promise<IssuedCredential | undefined> {
    const { exec, "auth-provider": provider } = this.#login.user;
    if (provider?.name === "oidc") return (await import("./oidc.ts")).idToken(this.#login);
    // As in kubectl, the exec plugin is not run if the user has a client certificate.
    if (!exec || cert) return undefined;
    return (await import("./exec-plugin.ts")).runPlugin(exec, this.#access.cluster, ca, this.#options.kuberc);
  }

  #certificatesIn(pem: Pem): Certificates {
    if (this.#certificates && isDeepStrictEqual(pem, this.#certificates.pem)) return this.#certificates;
    const { "insecure-skip-tls-verify": insecure, "tls-server-name": servername } = this.#access.cluster;
    const options = { secureContext: secureContextOf(pem), servername, rejectUnauthorized: !insecure };
    return (this.#certificates = { pem, options });
  }
}
