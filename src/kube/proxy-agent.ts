/** Connections through a proxy. Loaded only when there is one. */
import type http from "node:http";
import type https from "node:https";
import type { Socket } from "node:net";
import { checkServerIdentity, type ConnectionOptions } from "node:tls";
import { HttpsProxyAgent } from "https-proxy-agent";
import { SocksProxyAgent } from "socks-proxy-agent";
import { systemClock } from "../runtime/clock.ts";
import { hostOf } from "./proxy.ts";

/** The same as the SOCKS library's. */
const TUNNEL_TIMEOUT_MS = 30_000;

/** `options` are for the pool and the API server, and `proxyTls` is for an https:// proxy itself. */
export function proxyAgent(
  proxy: URL,
  server: URL,
  options: https.AgentOptions,
  proxyTls: ConnectionOptions,
): http.Agent {
  const { keepAlive, servername } = options;
  // For kubectl it is the proxy that resolves the server's name, which the library calls socks5h.
  const agent = proxy.protocol.startsWith("socks")
    ? new SocksProxyAgent(proxy.href.replace(/^socks5:/, "socks5h:"), { keepAlive })
    : new TunnelAgent(proxy, { keepAlive, ...proxyTls });
  if (agent instanceof SocksProxyAgent) agent.proxy.host = hostOf(proxy);
  agent.protocol = server.protocol;
  agent.options = {
    ...agent.options,
    ...options,
    // Or the libraries would look for "https" in a stack trace, for each request.
    ...{ protocol: server.protocol },
    // They do not tell TLS of a server's IP address, and the certificate would be checked against the proxy's name.
    checkServerIdentity: (_, certificate) => checkServerIdentity(servername ?? hostOf(server), certificate),
  };
  return agent;
}

/** The library waits for a tunnel for ever, and passes a proxy's refusal off as the server's answer. */
class TunnelAgent extends HttpsProxyAgent<string> {
  override async connect(...[request, options]: Parameters<HttpsProxyAgent<string>["connect"]>): Promise<Socket> {
    let code = 0;
    request.once("proxyConnect", ({ statusCode }: { statusCode: number }) => (code = statusCode));
    const timeout = new AbortController();
    Object.assign(this.connectOpts, { signal: timeout.signal });
    const cancelTimeout = systemClock.after(TUNNEL_TIMEOUT_MS, () => {
      timeout.abort();
    });
    try {
      const socket = await super.connect(request, options);
      if (code !== 200) throw new Error(`it answered ${code}`);
      return socket;
    } catch (cause) {
      const reason = timeout.signal.aborted ? "timed out" : (cause as Error).message;
      throw new Error(`no tunnel through the proxy ${this.proxy.host}: ${reason}`, { cause });
    } finally {
      cancelTimeout();
    }
  }
}
