import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { messageOf } from "./log.ts";

export interface Address {
  /** If undefined, the server listens on all interfaces. */
  host?: string;
  port: number;
}

export interface Reply {
  status: number;
  body: string;
  contentType?: string;
}

export type Routes = Readonly<Record<string, () => Reply | Promise<Reply>>>;

/** The response to a health probe: 200, or 503 with one problem on each line. */
export function probeReply(problems: readonly string[]): Reply {
  return problems.length === 0 ? { status: 200, body: "ok\n" } : { status: 503, body: `${problems.join("\n")}\n` };
}

/** Serves until `signal` aborts, and returns the address that it bound. `address` is false if `flag` turned it off. */
export async function serve(
  address: Address | false,
  routes: Routes,
  flag: string,
  signal: AbortSignal,
): Promise<string | undefined> {
  if (!address) return undefined;
  const { host, port } = address;
  const server = createServer((request, response) => {
    const [path = ""] = (request.url ?? "").split("?");
    const route = Object.hasOwn(routes, path) ? routes[path] : undefined;
    void Promise.resolve()
      .then(() => route?.() ?? { status: 404, body: `try ${Object.keys(routes).join(" or ")}\n` })
      .catch((error: unknown): Reply => ({ status: 500, body: `${messageOf(error)}\n` }))
      .then(({ status, body, contentType = "text/plain; charset=utf-8" }) => {
        response.writeHead(status, { "content-type": contentType }).end(body);
      });
  });

  try {
    await once(server.listen({ port, host, signal }), "listening");
  } catch (cause) {
    throw new Error(`Cannot serve on ${host ?? ""}:${port}: ${messageOf(cause)}. Change ${flag}; 0 turns it off.`, {
      cause,
    });
  }
  const bound = server.address() as AddressInfo;
  return `${bound.family === "IPv6" ? `[${bound.address}]` : bound.address}:${bound.port}`;
}
