/** An OpenID Connect issuer on loopback, for one user. Each refresh token is good for one use. */
import { generateKeyPairSync, randomUUID, sign } from "node:crypto";
import { once } from "node:events";
import type { IncomingMessage } from "node:http";
import https from "node:https";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";

const encoded = (...parts: object[]) =>
  parts.map((part) => Buffer.from(JSON.stringify(part)).toString("base64url")).join(".");

const DISCOVERY = "/.well-known/openid-configuration";

export const EXPIRED = `${encoded({}, { exp: 1 })}.SECRET`;

export class Issuer {
  url = "";
  refreshToken = "";
  /** The last one that it gave. */
  idToken = "";
  renewals = 0;
  lifetimeSeconds = 0;
  /** Replaces claims of the id-token, and fields of the token endpoint's answer. */
  claims = {};
  fields = {};
  /** Serves the discovery document at another path, behind a redirect. */
  redirects = false;
  /** Runs after a refresh token has been used, and before the answer is sent. */
  beforeAnswer?: () => unknown;
  /** Refresh tokens that were refused. A real issuer may end the session when a used one comes again. */
  refusals = 0;
  #client = { secret: "", methods: [] as string[] };
  #server?: https.Server;
  readonly #keys = generateKeyPairSync("rsa", { modulusLength: 2048 });

  async listen(tls: { cert: string; key: string }) {
    this.#server = https.createServer(tls, (request, response) => {
      if (this.redirects && request.url === DISCOVERY) {
        response.writeHead(302, { location: `/moved${DISCOVERY}` }).end();
        return;
      }
      void this.#answer(request).then((body) =>
        response
          .writeHead("error" in body ? 400 : 200, { "content-type": "application/json" })
          .end(JSON.stringify(body)),
      );
    });
    await once(this.#server.listen(0, "127.0.0.1"), "listening");
    this.url = `https://127.0.0.1:${(this.#server.address() as AddressInfo).port}`;
  }

  /** The user is then `oidc:dana`. */
  apiServerFlags(authority: string) {
    const flags = {
      "issuer-url": this.url,
      "client-id": "kubectl",
      "ca-file": authority,
      "username-prefix": "oidc:",
      "groups-claim": "groups",
    };
    return Object.entries(flags).map(([name, value]) => `--oidc-${name}=${value}`);
  }

  /**
   * A fresh login. The issuer advertises both methods, but takes this client's secret only in the form if `methods`
   * says so, and otherwise only in the header.
   */
  reset(client: { secret: string; methods: string[] }) {
    this.#client = client;
    Object.assign(this, {
      refreshToken: `SECRET-${randomUUID()}`,
      idToken: EXPIRED,
      renewals: 0,
      refusals: 0,
      claims: {},
      fields: {},
      redirects: false,
      beforeAnswer: undefined,
      lifetimeSeconds: 3600,
    });
  }

  close() {
    this.#server?.close().closeAllConnections();
  }

  async #answer(request: IncomingMessage): Promise<object> {
    const { secret, methods } = this.#client;
    if (request.url === "/keys") return { keys: [this.#keys.publicKey.export({ format: "jwk" })] };
    if (request.url?.endsWith(DISCOVERY)) {
      const endpoints = { token_endpoint: `${this.url}/token`, jwks_uri: `${this.url}/keys` };
      return {
        issuer: this.url,
        ...endpoints,
        token_endpoint_auth_methods_supported: ["client_secret_basic", "client_secret_post"],
      };
    }

    const form = new URLSearchParams(await text(request));
    const basic = new URLSearchParams(atob(request.headers.authorization?.slice(6) ?? "").replace(":", "="));
    const given = methods.includes("client_secret_post") ? form.get("client_secret") : basic.get("kubectl");
    if ((given ?? "") !== secret) return { error: "invalid_client" };
    if (form.get("refresh_token") !== this.refreshToken) {
      this.refusals++;
      return { error: "invalid_grant" };
    }

    const iat = Math.floor(Date.now() / 1000);
    const user = { sub: "dana", groups: ["system:masters"], jti: randomUUID() };
    const signed = encoded(
      { alg: "RS256" },
      { iss: this.url, aud: "kubectl", iat, exp: iat + this.lifetimeSeconds, ...user, ...this.claims },
    );
    this.idToken = `${signed}.${sign("sha256", Buffer.from(signed), this.#keys.privateKey).toString("base64url")}`;
    this.refreshToken = `SECRET-${randomUUID()}`;
    this.renewals++;
    const tokens = { access_token: "unused", id_token: this.idToken, refresh_token: this.refreshToken };
    await this.beforeAnswer?.();
    return { token_type: "Bearer", ...tokens, ...this.fields };
  }
}
