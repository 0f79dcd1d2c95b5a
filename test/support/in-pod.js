/**
 * Preloaded into the operator, to show it what a pod has and a test may not create: the service account's files, which
 * are in $HOME, and the API server's name, since a loopback address never goes through a proxy.
 */
import dns from "node:dns";
import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { homedir } from "node:os";

const SERVICE_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount";

for (const name of ["accessSync", "existsSync", "readFileSync"]) {
  const real = fs[name];
  fs[name] = (file, ...rest) =>
    real(typeof file === "string" ? file.replace(SERVICE_ACCOUNT, homedir()) : file, ...rest);
}

const { lookup } = dns;
dns.lookup = (_name, ...rest) => lookup("127.0.0.1", ...rest);

syncBuiltinESMExports();
