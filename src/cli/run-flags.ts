import { InvalidArgumentError, Option } from "commander";
import { DURATION, durationMs } from "../api/duration.ts";
import { isNamespaceName, labelNameOf } from "../api/names.ts";
import type { KubeconfigOptions } from "../kube/kubeconfig.ts";
import type { ManagerOptions } from "../operator/manager.ts";
import type { Address } from "../telemetry/server.ts";
import { clusterOptions, parseBoolean } from "./cluster-flags.ts";

export interface RunFlags extends KubeconfigOptions, ManagerOptions {
  logLevel: string;
}

/** The flags of `run`, each of which can also be given as `EVENT_MIRROR_<FLAG>`. */
export function runOptions(): Option[] {
  const options = [
    ...clusterOptions(),
    withDefault(
      "--leader-elect [bool]",
      "work only while this replica holds the leader election Lease",
      parseBoolean,
      "false",
    ).preset("true"),
    new Option(
      "--leader-election-namespace <name>",
      "the namespace of the Lease (default: the pod's namespace, or the context's)",
    ).argParser(parseNamespace),
    withDefault(
      "--qps <rate>",
      "API requests per second for reading targets and writing Events; 0 for no limit",
      parseRate,
      "100",
    ),
    withDefault("--burst <count>", "requests that may be sent in a burst before --qps applies", parseCount, "200"),
    withDefault("--resync-interval <time>", "how often to relist all source Events and mirrors", parseInterval, "10m"),
    withDefault("--metrics-bind-address <address>", "serves /metrics; 0 for off", parseAddress, "127.0.0.1:8080"),
    withDefault(
      "--health-probe-bind-address <address>",
      "serves /healthz and /readyz; 0 for off",
      parseAddress,
      "127.0.0.1:8081",
    ),
    new Option("--log-level <level>", "the lowest level to log; debug logs every Event's outcome")
      .choices(["debug", "info", "warn", "error"])
      .default("info"),
    new Option("--namespace-labels <keys>", "namespace labels to export in a metric, such as team,owner").argParser(
      parseLabelKeys,
    ),
  ];
  return options.map((option) => option.env(`EVENT_MIRROR_${option.name().replaceAll("-", "_").toUpperCase()}`));
}

function withDefault(flags: string, description: string, parse: (text: string) => unknown, fallback: string): Option {
  return new Option(flags, description).argParser(parse).default(parse(fallback), fallback);
}

export function parseNamespace(text: string): string {
  if (!isNamespaceName(text)) throw new InvalidArgumentError("Give a namespace's name.");
  return text;
}

function parseLabelKeys(text: string, earlier: string[] = []): string[] {
  const keys = [...new Set([...earlier, ...text.split(",").map((key) => key.trim())])].filter(Boolean);
  if (!keys.every((key) => /^([a-z\d.-]+\/)?[A-Za-z\d][\w.-]*$/.test(key)))
    throw new InvalidArgumentError("Give label keys separated by commas, such as team,example.com/owner.");
  if (new Set(keys.map(labelNameOf)).size < keys.length)
    throw new InvalidArgumentError("Two of these keys would have the same name in Prometheus.");
  return keys;
}

function parseRate(text: string): number {
  if (!/^\d{1,9}(\.\d+)?$/.test(text)) throw new InvalidArgumentError("Give a number, or 0 for no limit.");
  return Number(text);
}

function parseCount(text: string): number {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError("Give a whole number, 1 or more.");
  return Number(text);
}

function parseInterval(text: string): number {
  const ms = DURATION.test(text) ? durationMs(text) : 0;
  if (ms < 1000) throw new InvalidArgumentError("Give a duration of 1s or more, such as 10m.");
  return ms;
}

function parseAddress(text: string): Address | false {
  if (text === "0") return false;
  const [, ipv6, host, port] = /^(?:\[([\da-f:.]+)\]|([\w.-]*)):(\d{1,5})$/i.exec(text) ?? [];
  if (port === undefined || Number(port) > 65_535) {
    throw new InvalidArgumentError("Give host:port, :port for every interface, or 0 for off.");
  }
  return { host: ipv6 ?? (host === "" ? undefined : host), port: Number(port) };
}
