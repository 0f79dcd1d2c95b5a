/** The built operator, as a process. */
import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import http, { type IncomingMessage } from "node:http";
import path from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { eventually } from "./eventually.ts";
import { ROOT, start, stop } from "./processes.ts";

export const MAIN = path.join(ROOT, "dist", "main.js");

/** The command for an operator whose timers all run this many times faster. */
export function atSpeed(speed: number): string[] {
  return [process.execPath, `--import=${new URL(`fast-clock.js?speed=${speed}`, import.meta.url).href}`, MAIN];
}

/** The command for an operator whose time of day is this many minutes ahead, or behind if negative. */
export function withWrongClock(minutes: number): string[] {
  return [process.execPath, `--import=${new URL(`wrong-clock.js?minutes=${minutes}`, import.meta.url).href}`, MAIN];
}

export interface LogLine {
  level: string;
  msg: string;
  outcome?: string;
  policy?: string;
  source?: { namespace: string; name: string };
  target?: { kind: string; namespace: string; name: string };
  [field: string]: unknown;
}

export class OperatorProcess {
  readonly child: ChildProcess;
  readonly logs: LogLine[] = [];
  stderr = "";

  /** `command` is for running another build than the one in dist/. */
  constructor(kubeconfig: string, flags: readonly string[] = [], command = [process.execPath, MAIN]) {
    const [program = "", ...args] = command;
    const addresses = ["--metrics-bind-address=127.0.0.1:0", "--health-probe-bind-address=127.0.0.1:0"];
    this.child = start(program, [...args, "run", "--kubeconfig", kubeconfig, ...flags, ...addresses]);
    this.child.stderr?.setEncoding("utf8").on("data", (chunk: string) => (this.stderr += chunk));
    if (!this.child.stdout) return;
    createInterface(this.child.stdout).on("line", (line) => this.logs.push(JSON.parse(line) as LogLine));
  }

  /** Where it serves `/metrics` or the probes. */
  address(server: "metrics" | "health"): string {
    const address = this.logs.find(({ msg }) => msg === "Started")?.[server];
    if (typeof address !== "string") throw new Error(`The operator has not started. ${this.stderr}`);
    return address;
  }

  async probe(name: "healthz" | "readyz"): Promise<number> {
    return (await get(`http://${this.address("health")}/${name}`)).status;
  }

  async ready(): Promise<this> {
    await eventually(async () => {
      if ((await this.probe("readyz")) !== 200)
        throw new Error(`The operator is not ready: ${JSON.stringify(this.logs)}`);
    });
    return this;
  }

  async metrics(): Promise<string> {
    return (await get(`http://${this.address("metrics")}/metrics`)).body;
  }

  /** The sum of `event_mirror_<name>` over the series that have these labels. */
  async metric(name: string, labels: Record<string, string> = {}): Promise<number> {
    const wanted = Object.entries(labels).map(([key, value]) => `${key}="${value}"`);
    return (await this.metrics())
      .split("\n")
      .filter(
        (line) => line.split(/[{ ]/)[0] === `event_mirror_${name}` && wanted.every((label) => line.includes(label)),
      )
      .reduce((sum, line) => sum + Number(line.slice(line.lastIndexOf(" "))), 0);
  }

  stop(signal: NodeJS.Signals = "SIGTERM"): Promise<number> {
    return stop(this.child, signal);
  }
}

/** On a connection of its own, since the server may close an idle one just as we use it again. */
async function get(url: string): Promise<{ status: number; body: string }> {
  const [response] = (await once(http.get(url, { agent: false }), "response")) as [IncomingMessage];
  return { status: response.statusCode ?? 0, body: await text(response) };
}
