/** The flags that select the cluster and the user. They have the same names and meanings as kubectl's. */
import { InvalidArgumentError, Option } from "commander";
import { goDurationMs } from "../api/duration.ts";

export function clusterOptions(): Option[] {
  return [
    new Option("--kubeconfig <file>", "the kubeconfig to use instead of KUBECONFIG or ~/.kube/config"),
    new Option("--kuberc <file>", "the kuberc that limits credential plugins, instead of KUBERC or ~/.kube/kuberc"),
    new Option("--context <name>", "the kubeconfig's context to use"),
    new Option("--cluster <name>", "the kubeconfig's cluster to use"),
    new Option("--user <name>", "the kubeconfig's user to use"),
    new Option("--as <user>", "the user to impersonate"),
    new Option("--as-group <group>", "a group to impersonate; may be repeated").argParser(append),
    new Option("--as-uid <uid>", "the uid to impersonate"),
    new Option("--request-timeout <time>", "the timeout for each request except watches; 0 for no limit").argParser(
      parseTimeout,
    ),
    new Option("-s, --server <url>", "the API server's address"),
    new Option("--token <token>", "the bearer token to send"),
    new Option("--client-certificate <file>", "the client certificate for TLS"),
    new Option("--client-key <file>", "the client certificate's key"),
    new Option("--certificate-authority <file>", "the CA that signed the server's certificate"),
    new Option("--tls-server-name <name>", "the name that the server's certificate must have"),
    new Option("--insecure-skip-tls-verify [bool]", "do not check the server's certificate")
      .argParser(parseBoolean)
      .preset("true"),
    new Option("--disable-compression [bool]", "do not request gzip for list responses")
      .argParser(parseBoolean)
      .preset("true"),
  ].map((option) => option.helpGroup("Connection options, as in kubectl:"));
}

/** Parses a flag that may be repeated. */
export function append(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

export function parseBoolean(text: string): boolean {
  if (/^(true|1)$/i.test(text)) return true;
  if (/^(false|0|)$/i.test(text)) return false;
  throw new InvalidArgumentError("Give true or false.");
}

function parseTimeout(text: string): number {
  const ms = goDurationMs(/^\d+$/.test(text) ? `${text}s` : text);
  if (ms === undefined) throw new InvalidArgumentError("Give whole seconds, or a duration such as 30s or 2m.");
  return ms || Infinity;
}
