/** Values for Datadog's chart that let our Events through the agent's filter. */
import { PROGRAM } from "../../src/api/names.ts";
import { specSchema } from "../../src/api/policy-schema.ts";

export interface PolicyFile {
  metadata: { name: string };
  spec: unknown;
}

const HEADER = `# Values for Datadog's Helm chart, if your agent filters or unbundles Events: see docs/monitoring.md.
# Delete the policies that you do not use, from their comment to the next.
datadog:
  kubernetesEvents:
    # Without this, Datadog's chart does not pass the list on to the agent.
    unbundleEvents: true
    collectedEventTypes:
`;

/** A list in Helm values replaces the default one, so these are the defaults of Datadog's chart 3.240. */
const DEFAULTS = [
  entry("kind", "Pod", ["Failed", "BackOff", "Unhealthy", "FailedScheduling", "FailedMount", "FailedAttachVolume"]),
  entry("kind", "Node", ["TerminatingEvictedPod", "NodeNotReady", "Rebooted", "HostPortConflict"]),
  entry("kind", "CronJob", ["SawCompletedJob"]),
];

/** The agent compares `source` with an Event's source.component, needs that or a kind, and takes no reasons as all. */
function entry(field: "source" | "kind", value: string, reasons: readonly string[]): string {
  return `- { ${field}: ${value}${reasons.length > 0 ? `, reasons: [${reasons.join(", ")}]` : ""} }`;
}

function linesFor(name: string, spec: unknown): string[] {
  const { holds, source, target, mirror } = specSchema.parse(spec);
  if (holds) return [`# ${name}`, entry("source", PROGRAM, [])];

  const reasons = mirror.reason ? [mirror.reason] : source.reasons;
  if (source.components.length > 0)
    return [`# ${name}`, ...source.components.map((it) => entry("source", it, reasons))];

  const byKind = target.kinds.map((kind) => entry("kind", kind.replace(/\..*/, ""), reasons));
  if (reasons.length > 0) return [`# ${name}`, ...byKind];
  return [
    `# ${name} takes any sender and any reason. These lines would let every Event about these kinds through:`,
    ...byKind.map((line) => `# ${line}`),
  ];
}

export function agentValues(policies: readonly PolicyFile[]): string {
  const lines = ["# Datadog's defaults", ...DEFAULTS, ...policies.flatMap((it) => linesFor(it.metadata.name, it.spec))];
  return HEADER + lines.map((line) => `      ${line}\n`).join("");
}
