/**
 * Chooses the proxy for a server by Go's rules, as kubectl does. The npm libraries for this support neither CIDRs in
 * NO_PROXY nor the exemption for loopback addresses.
 */
import { BlockList, isIP } from "node:net";
import { KubeconfigError } from "./errors.ts";

const LOOPBACK = ["127.0.0.0/8", "::1"];

export function proxyFor(server: URL, proxyUrl: string | undefined, env: NodeJS.ProcessEnv): URL | undefined {
  if (proxyUrl) return parseProxy(proxyUrl, "The kubeconfig's proxy-url");

  const variable = (name: string): string => [env[name], env[name.toLowerCase()]].find(Boolean) ?? "";
  const name = server.protocol === "https:" ? "HTTPS_PROXY" : "HTTP_PROXY";
  const proxy = variable(name);
  if (!proxy || server.hostname === "localhost") return undefined;
  const exempt = [...LOOPBACK, ...variable("NO_PROXY").toLowerCase().split(",")];
  if (exempt.some((entry) => covers(entry.trim(), server))) return undefined;
  return parseProxy(proxy.includes("://") ? proxy : `http://${proxy}`, name);
}

/** The URL's host name, without the brackets around an IPv6 address. */
export function hostOf({ hostname }: URL): string {
  return hostname.replace(/^\[|\]$/g, "");
}

/** The error does not quote the URL, which may contain a password. */
function parseProxy(text: string, source: string): URL {
  const url = URL.parse(text);
  if (url?.hostname && /^(https?|socks(4a?|5h?)?):$/.test(url.protocol) && !/%(?![\da-f]{2})/i.test(text)) return url;
  throw new KubeconfigError(
    `${source} must be an http://, https:// or socks5:// URL, with any password percent-encoded.`,
  );
}

/**
 * Whether a NO_PROXY entry matches the server. An entry is `*`, a CIDR, or an address or domain with an optional port.
 */
function covers(entry: string, server: URL): boolean {
  if (entry === "*") return true;
  const [, bracketed, plain, port] = /^(?:\[(.+)\]|([^:]+)):(\d+)$/.exec(entry) ?? [];
  if (port && port !== (server.port || (server.protocol === "https:" ? "443" : "80"))) return false;

  const [host, pattern] = [hostOf(server), bracketed ?? plain ?? entry];
  if (!isIP(host)) {
    const domain = pattern.replace(/^\*\./, ".");
    return (
      domain !== "" && `.${host}`.endsWith(domain.startsWith(".") ? domain : `.${domain}`) && `.${host}` !== domain
    );
  }
  const [family, width] = isIP(host) === 4 ? (["ipv4", 32] as const) : (["ipv6", 128] as const);
  const [address = "", bits = String(width)] = pattern.split("/");
  if (isIP(address) !== isIP(host) || !/^\d+$/.test(bits) || Number(bits) > width) return false;
  const subnet = new BlockList();
  subnet.addSubnet(address, Number(bits), family);
  return subnet.check(host, family);
}
