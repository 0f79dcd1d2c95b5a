/** Builds the TLS context: the certificate authorities that we trust, and our client certificate. */
import { createPrivateKey, X509Certificate } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import path from "node:path";
import tls, { type SecureContext } from "node:tls";

export type Pem = Partial<Record<"ca" | "cert" | "key", string | Buffer>>;

const SYSTEM_FOLDERS = ["/etc/ssl/certs", "/etc/pki/tls/certs"];

/** Trusts the system's authorities if `ca` is not given. As in Go, `ca` may be an intermediate certificate. */
export function secureContextOf({ ca, cert, key }: Pem, { andSystem = false } = {}): SecureContext {
  // OpenSSL accepts these mistakes without an error, and every handshake then fails with an unhelpful one.
  const text = ca?.toString();
  if (text !== undefined && text.lastIndexOf("-----END ") <= text.lastIndexOf("-----BEGIN "))
    throw new Error("the certificate authority is empty, cut short or not PEM");
  if (cert && !key) throw new Error("the client certificate has no key");
  if (cert && key && !new X509Certificate(cert).checkPrivateKey(createPrivateKey(key)))
    throw new Error("the client certificate and its key do not belong together");

  const trusted = [...(ca ? [ca] : []), ...(ca && !andSystem ? [] : systemAuthorities())];
  return tls.createSecureContext({ ca: trusted, cert, key, allowPartialTrustChain: true });
}

/**
 * Node's bundled authorities plus the operating system's, which Go programs such as kubectl trust. Node reads the
 * latter only under a command-line flag, so we read the files ourselves.
 */
function systemAuthorities(): Set<string> {
  const { SSL_CERT_FILE, SSL_CERT_DIR, NODE_EXTRA_CA_CERTS } = process.env;
  const inFolders = (SSL_CERT_DIR ? SSL_CERT_DIR.split(path.delimiter) : SYSTEM_FOLDERS).flatMap(
    (folder) => ifReadable(() => readdirSync(folder))?.map((name) => path.join(folder, name)) ?? [],
  );
  const texts = [SSL_CERT_FILE, NODE_EXTRA_CA_CERTS, ...inFolders].map(
    (file) => file && ifReadable(() => readFileSync(file, "utf8")),
  );
  return new Set(
    [...tls.rootCertificates, ...texts].join("\n").match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g),
  );
}

function ifReadable<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}
