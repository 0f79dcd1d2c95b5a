/** Whom we trust, and the certificate that we show. */
import { createPrivateKey, X509Certificate } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import path from "node:path";
import tls, { type SecureContext } from "node:tls";

export type Pem = Partial<Record<"ca" | "cert" | "key", string | Buffer>>;

const SYSTEM_FOLDERS = ["/etc/ssl/certs", "/etc/pki/tls/certs"];

/** With no authority given, the system's are trusted. As in Go, an authority need not be a root. */
export function secureContextOf({ ca, cert, key }: Pem, { andSystem = false } = {}): SecureContext {
  // OpenSSL takes these in silence, and then every handshake fails.
  const text = ca?.toString();
  if (text !== undefined && text.lastIndexOf("-----END ") <= text.lastIndexOf("-----BEGIN "))
    throw new Error("the certificate authority is empty, cut short or not PEM");
  if (cert && !key) throw new Error("the client certificate has no key");
  if (cert && key && !new X509Certificate(cert).checkPrivateKey(createPrivateKey(key)))
    throw new Error("the client certificate and its key do not belong together");

  const trusted = [...(ca ? [ca] : []), ...(ca && !andSystem ? [] : systemAuthorities())];
  return tls.createSecureContext({ ca: trusted, cert, key, allowPartialTrustChain: true });
}

/** Node's own, and those that Go reads. Node reads the latter only under a flag that a program cannot set for itself. */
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
