/** Current credentials for one cluster. The library knows where they come from; we decide when to ask it. */
import { createPrivateKey, X509Certificate } from "node:crypto";
import http from "node:http";
import https from "node:https";
import { createSecureContext, type ConnectionOptions } from "node:tls";
import { isDeepStrictEqual } from "node:util";
import { KubeConfig } from "@kubernetes/client-node/dist/config.js";
import type { User } from "@kubernetes/client-node/dist/config_types.js";
import { KubeconfigError } from "./errors.ts";
import { loadAccess, type Access, type KubeconfigOptions } from "./kubeconfig.ts";

export interface Certificates {
  pem: Pick<https.RequestOptions, "ca" | "cert" | "key">;
  /** The same, parsed once. Given the text, an agent would parse it for each connection and hash it for each request. */
  options: ConnectionOptions;
}

export interface Identity {
  headers: Record<string, string>;
  /** The same object for as long as the certificates are the same. */
  certificates: Certificates;
}

const REFRESH_MS = 60_000;
/** A run of 401s must not become a run of exec plugins. */
const MIN_RELOAD_MS = 1000;
/** While the last credentials serve, there is less hurry to try again. */
const RETRY_REFRESH_MS = 10_000;
/** Long enough to log in with a browser, and over before the next refresh. */
const PLUGIN_TIMEOUT_MS = 55_000;

export class Credentials {
  readonly server: URL;
  /** The context's namespace, or the pod's own. */
  readonly namespace: string;
  readonly #options: KubeconfigOptions;
  readonly #access: Access;
  readonly #onRefreshFailed?: (error: unknown) => void;
  #config: KubeConfig;
  #identity?: Promise<Identity>;
  #identityWorks = false;
  #certificates?: Certificates;
  #staleAt = 0;
  #reloadedAt = -Infinity;

  /** `onRefreshFailed` hears of the failures that no request does, because the last credentials still serve. */
  constructor(options: KubeconfigOptions, onRefreshFailed?: (error: unknown) => void) {
    this.#options = options;
    this.#onRefreshFailed = onRefreshFailed;
    this.#access = loadAccess(options);
    this.server = new URL(this.#access.cluster.server);
    this.namespace = this.#access.namespace;
    this.#config = this.#configFor(this.#access.user);
  }

  get(): Promise<Identity> {
    if (this.#identity && performance.now() <= this.#staleAt) return this.#identity;
    this.#staleAt = performance.now() + REFRESH_MS;
    const [config, next] = [this.#config, this.#fetch()];
    // What we have serves while a plugin is slow or a file is half rewritten. If it expires meanwhile, a 401 says so.
    next.then(
      () => {
        if (config === this.#config) [this.#identity, this.#identityWorks] = [next, true];
      },
      (error: unknown) => {
        if (config !== this.#config) return;
        this.#staleAt = performance.now() + (this.#identityWorks ? RETRY_REFRESH_MS : MIN_RELOAD_MS);
        if (this.#identityWorks) this.#onRefreshFailed?.(error);
        else this.#identity = next;
      },
    );
    return (this.#identity ??= next);
  }

  /** After a 401: reads the kubeconfig again, and drops the tokens that the library has cached. */
  reload(): void {
    if (performance.now() - this.#reloadedAt < MIN_RELOAD_MS) return;
    this.#reloadedAt = performance.now();
    const { cluster, user } = loadAccess(this.#options);
    // The current context may have been switched, and another cluster's credentials must not go to this one.
    this.#config = this.#configFor(cluster.server === this.#access.cluster.server ? user : this.#access.user);
    [this.#identity, this.#identityWorks] = [undefined, false];
  }

  /** A new pool of connections, through the kubeconfig's proxy if it has one. */
  async newAgent({ pem, options }: Certificates, idleMs: number): Promise<http.Agent> {
    const pooling = { keepAlive: true, timeout: idleMs };
    if (!this.#access.cluster.proxyUrl) {
      return this.server.protocol === "http:" ? new http.Agent(pooling) : new https.Agent({ ...pooling, ...options });
    }
    const request: https.RequestOptions = { ...pem };
    await this.#configFor({ name: "anonymous" }).applyToHTTPSOptions(request);
    const agent = request.agent as https.Agent;
    Object.assign(agent.options, pooling);
    return Object.assign(agent, pooling);
  }

  #configFor(user: User): KubeConfig {
    const config = new KubeConfig();
    config.loadFromClusterAndUser(this.#access.cluster, user);
    return config;
  }

  async #fetch(): Promise<Identity> {
    const headers: Identity["headers"] = {};
    const options: https.RequestOptions = { headers };
    let certificates: Certificates;
    try {
      await withDeadline(this.#config.applyToHTTPSOptions(options));
      certificates = this.#certificatesIn(options);
    } catch (error) {
      throw new KubeconfigError(`Cannot get credentials for user "${this.#access.user.name}": ${causeOf(error)}`);
    }

    if (options.auth && !headers.Authorization)
      headers.Authorization = `Basic ${Buffer.from(options.auth).toString("base64")}`;
    // A token file ends in a newline more often than not.
    if (headers.Authorization) headers.Authorization = headers.Authorization.trim();
    return { headers, certificates };
  }

  #certificatesIn({ ca, cert, key }: https.RequestOptions): Certificates {
    const pem = { ca, cert, key };
    if (this.#certificates && isDeepStrictEqual(pem, this.#certificates.pem)) return this.#certificates;
    checkWhole(pem);
    const { skipTLSVerify, tlsServerName: servername } = this.#access.cluster;
    const options = { secureContext: createSecureContext(pem), servername, rejectUnauthorized: !skipTLSVerify };
    return (this.#certificates = { pem, options });
  }
}

/** OpenSSL takes both of these in silence, and then every handshake fails. The library gives text or a Buffer. */
function checkWhole(pem: Certificates["pem"]): void {
  const { ca, cert, key } = pem as Record<keyof typeof pem, string | Buffer | undefined>;
  if (ca !== undefined) {
    const text = ca.toString();
    if (text.lastIndexOf("-----END ") <= text.lastIndexOf("-----BEGIN "))
      throw new Error("the certificate authority is empty, cut short or not PEM");
  }
  if (cert && key && !new X509Certificate(cert).checkPrivateKey(createPrivateKey(key)))
    throw new Error("the client certificate and its key do not belong together");
}

function withDeadline(work: Promise<void>): Promise<void> {
  return new Promise((resolve, reject) => {
    setTimeout(
      reject,
      PLUGIN_TIMEOUT_MS,
      new Error(`the exec plugin gave no answer in ${PLUGIN_TIMEOUT_MS / 1000} s`),
    ).unref();
    work.then(resolve, reject);
  });
}

function causeOf(error: unknown): string {
  // A JSON error quotes what the plugin printed, which may be a token.
  if (error instanceof SyntaxError) return "the exec plugin printed no ExecCredential. Run it by hand to see why.";
  const message = (error instanceof Error ? error.message : String(error)).trim().replace(/\s+/g, " ");
  return `${message.slice(0, 300) || "the exec plugin failed"}. Check the kubeconfig.`;
}
