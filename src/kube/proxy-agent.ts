/** Connects through an HTTP or SOCKS proxy. This module is loaded only when it is needed. */
import type http from "node:http";
import type https from "node:https";
import type { Socket } from "node:net";
import { checkServerIdentity, type ConnectionOptions } from "node:tls";
import { HttpsProxyAgent } from "https-proxy-agent";
import { SocksProxyAgent } from "socks-proxy-agent";
import { systemClock } from "../runtime/clock.ts";
import { hostOf } from "./proxy.ts";

/** Matches the timeout of socks-proxy-agent. */
const TUNNEL_TIMEOUT_MS = 30_000;

/** `options` configure the pool and TLS to the server. `proxyTls` configures TLS to an https:// proxy. */
export function proxyAgent(
  proxy: URL,
  server: URL,
  options: https.AgentOptions,
  proxyTls: ConnectionOptions,
): http.Agent {
  const { keepAlive, servername } = options;
  // With kubectl, a socks5:// proxy resolves the server's name. socks-proxy-agent calls that mode socks5h.
  const agent = proxy.protocol.startsWith("socks")
    ? new SocksProxyAgent(proxy.href.replace(/^socks5:/, "socks5h:"), { keepAlive })
    : new TunnelAgent(proxy, { keepAlive, ...proxyTls });
  if (agent instanceof SocksProxyAgent) agent.proxy.host = hostOf(proxy);
  agent.protocol = server.protocol;
  agent.options = {
    ...agent.options,
    ...options,
    // Without this, the proxy agents inspect a stack trace on every request to guess the protocol.
    ...{ protocol: server.protocol },
    // If the server is an IP address, the proxy agents would check its certificate against the proxy's name.
    checkServerIdentity: (_, certificate) => checkServerIdentity(servername ?? hostOf(server), certificate),
  };
  return agent;
}

/**
 * Adds two things that https-proxy-agent lacks: a timeout for the CONNECT request, and an error when the proxy refuses
 * it. The library would present the proxy's refusal as the server's response.
 */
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
