/** A company's proxy, on loopback. Whatever address it is asked for, the tunnel leads to one local port. */
import { once } from "node:events";
import net, { type AddressInfo, type Socket } from "node:net";
import tls from "node:tls";

export interface ForwardProxyOptions {
  scheme?: "http" | "https" | "socks5";
  host?: "127.0.0.1" | "::1";
  /** `user:password`, if it asks for them. */
  credentials?: string;
  /** For the scheme https. */
  tls?: tls.TlsOptions;
}

export class ForwardProxy {
  /** The `host:port` of each tunnel that it opened. */
  readonly tunnels: string[] = [];
  readonly #options: ForwardProxyOptions;
  readonly #server: net.Server;
  readonly #clients = new Set<Socket>();

  private constructor(port: number, options: ForwardProxyOptions) {
    this.#options = options;
    const serve = (client: Socket): void => {
      this.#clients.add(client.on("error", () => undefined));
      (options.scheme === "socks5" ? this.#socks(client) : this.#connect(client)).then(
        (address) => {
          this.tunnels.push(address);
          const server = net.connect(port, "127.0.0.1").on("error", () => client.destroy());
          client.on("close", () => server.destroy());
          client.pipe(server).pipe(client);
        },
        () => client.end(),
      );
    };
    this.#server = options.scheme === "https" ? tls.createServer(options.tls ?? {}, serve) : net.createServer(serve);
  }

  static async start(port: number, options: ForwardProxyOptions = {}): Promise<ForwardProxy> {
    const proxy = new ForwardProxy(port, options);
    await once(proxy.#server.listen(0, options.host ?? "127.0.0.1"), "listening");
    return proxy;
  }

  get url(): string {
    const { scheme = "http", host } = this.#options;
    return `${scheme}://${host === "::1" ? "[::1]" : "127.0.0.1"}:${(this.#server.address() as AddressInfo).port}`;
  }

  close(): void {
    this.#server.close();
    for (const client of this.#clients) client.destroy();
  }

  async #connect(client: Socket): Promise<string> {
    const head = (await nextMessage(client)).toString();
    const given = /^proxy-authorization: Basic (\S+)/im.exec(head)?.[1];
    const isKnown = (given && Buffer.from(given, "base64").toString()) === this.#options.credentials;
    client.write(`HTTP/1.1 ${isKnown ? "200 OK" : "407 Proxy Authentication Required"}\r\n\r\n`);
    if (!isKnown) throw new Error("wrong credentials");
    return head.split(" ")[1] ?? "";
  }

  /** RFC 1928, and RFC 1929 for the password. */
  async #socks(client: Socket): Promise<string> {
    const { credentials } = this.#options;
    await nextMessage(client);
    client.write(Buffer.of(5, credentials ? 2 : 0));
    if (credentials) {
      const login = await nextMessage(client);
      const nameEnd = 2 + login.readUInt8(1);
      const isKnown = `${login.toString("utf8", 2, nameEnd)}:${login.toString("utf8", nameEnd + 1)}` === credentials;
      client.write(Buffer.of(1, isKnown ? 0 : 1));
      if (!isKnown) throw new Error("wrong credentials");
    }
    const request = await nextMessage(client);
    client.write(Buffer.of(5, 0, 0, 1, 0, 0, 0, 0, 0, 0));
    return `${socksHost(request.readUInt8(3), request.subarray(4, -2))}:${request.readUInt16BE(request.length - 2)}`;
  }
}

/** In both protocols the client waits for an answer to each message, and on loopback a small one comes whole. */
async function nextMessage(client: Socket): Promise<Buffer> {
  return ((await once(client, "data")) as [Buffer])[0];
}

function socksHost(type: number, bytes: Buffer): string {
  if (type === 1) return bytes.join(".");
  if (type === 3) return bytes.toString("utf8", 1);
  return new URL(`http://[${bytes.toString("hex").replace(/.{4}(?!$)/g, "$&:")}]`).hostname;
}
