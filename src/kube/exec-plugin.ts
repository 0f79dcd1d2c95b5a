/**
 * Runs a kubeconfig's exec credential plugin. @kubernetes/client-node can neither give a plugin the terminal nor kill
 * it. This module is loaded only for a user who has a plugin.
 */
import { spawn, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import path from "node:path";
import { text } from "node:stream/consumers";
import { isatty } from "node:tty";
import which from "which";
import * as z from "zod";
import { TERMINATION_SIGNALS } from "../runtime/shutdown.ts";
import type { Pem } from "./certificates.ts";
import type { ClusterConfig, ExecConfig } from "./kubeconfig-schema.ts";
import { assertAllowed } from "./kuberc.ts";
import type { IssuedCredential } from "./user.ts";

const TIMEOUT_MS = 55_000;
/** On a terminal the user may be in the middle of a multi-factor login, and can press Ctrl-C. */
const TERMINAL_TIMEOUT_MS = 600_000;
const CLUSTER_EXTENSION = "client.authentication.k8s.io/exec";

const credentialSchema = z.object({
  status: z.object({
    token: z.string().nullish(),
    clientCertificateData: z.string().nullish(),
    clientKeyData: z.string().nullish(),
    expirationTimestamp: z.string().nullish(),
  }),
});

export async function runPlugin(
  exec: ExecConfig,
  cluster: ClusterConfig,
  ca: Pem["ca"],
  kuberc?: string,
): Promise<IssuedCredential> {
  const program = programOf(exec);
  assertAllowed(program, kuberc);
  const interactive = exec.interactiveMode !== "Never" && isatty(0);
  if (exec.interactiveMode === "Always" && !interactive) {
    throw new Error("the exec plugin has interactiveMode Always, and standard input is not a terminal");
  }
  const spec = { interactive, cluster: exec.provideClusterInfo ? clusterInfo(cluster, ca) : undefined };
  const info = JSON.stringify({ apiVersion: exec.apiVersion, kind: "ExecCredential", spec });
  const output = await outputOf(program, exec, info, interactive);

  let status: z.output<typeof credentialSchema>["status"];
  try {
    ({ status } = credentialSchema.parse(JSON.parse(output)));
  } catch {
    // The parse error is dropped, because it would quote the plugin's output, which may contain a token.
    throw new Error("the exec plugin printed no ExecCredential. Run it by hand to see why");
  }
  const { token, clientCertificateData: cert, clientKeyData: key, expirationTimestamp } = status;
  if (!token && !cert) throw new Error("the exec plugin gave neither a token nor a client certificate");
  return {
    token: token ?? undefined,
    pem: { ...(cert && { cert }), ...(key && { key }) },
    expiresAt: Date.parse(expirationTimestamp ?? "") || Infinity,
  };
}

/**
 * Resolves the command with our own PATH. `spawn` would use the PATH in the plugin's `env`, and so could run a
 * different file from the one that the kuberc allows.
 */
function programOf(exec: ExecConfig): string {
  const program = path.isAbsolute(exec.command) ? exec.command : which.sync(exec.command, { nothrow: true });
  if (!program) throw cannotRun(exec, "is not installed");
  if (!path.isAbsolute(program)) throw cannotRun(exec, "is found only through a relative folder in PATH");
  return program;
}

function cannotRun({ command, installHint }: ExecConfig, reason: string, cause?: unknown): Error {
  return new Error(`the exec plugin ${command} ${reason}${installHint ? `. ${installHint}` : ""}`, { cause });
}

function clusterInfo({ extensions, ...cluster }: ClusterConfig, ca: Pem["ca"]): object {
  return {
    ...cluster,
    "certificate-authority": undefined,
    "certificate-authority-data": ca && Buffer.from(ca).toString("base64"),
    config: extensions?.find(({ name }) => name === CLUSTER_EXTENSION)?.extension ?? null,
  };
}

async function outputOf(program: string, exec: ExecConfig, info: string, interactive: boolean): Promise<string> {
  const { command, args = [], env = [] } = exec;
  const variables = Object.fromEntries(env.map(({ name, value = "" }) => [name, value]));
  const hasTerminal = [0, 1, 2].some(isatty);
  const child = spawn(program, args, {
    argv0: command,
    env: { ...process.env, ...variables, KUBERNETES_EXEC_INFO: info },
    stdio: [interactive ? "inherit" : "ignore", "pipe", "inherit"],
    // A separate process group lets us kill the plugin's children too. It loses /dev/tty, so not on a terminal.
    detached: !hasTerminal,
  });
  await once(child, "spawn").catch((cause: unknown) => {
    const reason = (cause as NodeJS.ErrnoException).code === "ENOENT" ? "is not installed" : "cannot be run";
    throw cannotRun(exec, reason, cause);
  });

  const timeoutMs = hasTerminal ? TERMINAL_TIMEOUT_MS : TIMEOUT_MS;
  const kill = (reason: string): void => {
    killChild(child, !hasTerminal);
    child.stdout.destroy(new Error(`the exec plugin ${command} was killed: ${reason}`));
  };
  const timer = setTimeout(kill, timeoutMs, `it gave no answer in ${timeoutMs / 1000} s`);
  const release = beforeEnd(() => {
    kill("we are stopping");
  });
  try {
    const [output] = await Promise.all([text(child.stdout), once(child, "close")]);
    if (child.exitCode === 0) return output;
    throw new Error(`the exec plugin ${command} failed with ${child.signalCode ?? `exit code ${child.exitCode ?? 1}`}`);
  } finally {
    clearTimeout(timer);
    release();
  }
}

function killChild(child: ChildProcess, withGroup: boolean): void {
  try {
    if (withGroup && child.pid) process.kill(-child.pid, "SIGKILL");
  } catch {
    // The process group has already exited.
  }
  child.kill("SIGKILL");
}

/** Calls `callback` when this process exits or gets a termination signal. Returns a function that unregisters it. */
function beforeEnd(callback: () => void): () => void {
  const onSignal = (signal: NodeJS.Signals): void => {
    callback();
    // Our listener suppressed the signal's default action, so raise it again.
    if (process.listenerCount(signal) === 0) process.kill(process.pid, signal);
  };
  process.once("exit", callback);
  for (const signal of TERMINATION_SIGNALS) process.prependOnceListener(signal, onSignal);
  return () => {
    process.off("exit", callback);
    for (const signal of TERMINATION_SIGNALS) process.off(signal, onSignal);
  };
}
