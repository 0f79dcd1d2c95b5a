import type { KubeconfigOptions } from "../kube/kubeconfig.ts";
import type { Connection } from "./connect.ts";
import { EXIT } from "./errors.ts";
import { Findings } from "./explain/findings.ts";
import { explainLive } from "./explain/live.ts";
import { showMirrored } from "./explain/mirrored.ts";
import { clusterPolicies, defaultPolicy } from "./explain/policies.ts";
import { toJson, toTables } from "./explain/render.ts";
import { explainSaved } from "./explain/saved.ts";
import { Faults } from "./input/faults.ts";
import { readPolicies, type NamedSpec } from "./input/policies.ts";
import { requireOneStandardInput } from "./input/text.ts";
import { withProgress, type Progress } from "./output/progress.ts";
import { show, type Format } from "./output/show.ts";
import { warn } from "./output/terminal.ts";

export interface ExplainFlags extends KubeconfigOptions {
  filename?: string[];
  policy?: string[];
  namespace?: string;
  output: Format;
}

export async function explain(flags: ExplainFlags): Promise<number> {
  requireOneStandardInput([...(flags.filename ?? []), ...(flags.policy ?? [])]);
  const [findings, faults] = [new Findings(flags.namespace), new Faults()];
  try {
    await withProgress((progress) => investigate(flags, { findings, faults, progress }));
    const { namespace, lists } = findings;
    // A tenant who may not list the sources sees the existing mirrors instead, unless they are trying out a --policy
    // file.
    if (namespace && !flags.policy && lists.forbidden > 0 && lists.allowed === 0) {
      await connected(flags, ({ client }) => showMirrored(client, namespace, flags.output));
      return EXIT.done;
    }
    // If nothing could be read, print only the errors. An empty table would wrongly suggest that there is nothing to
    // mirror.
    if (findings.events > 0 || faults.errors + findings.failures.size === 0) await answer(findings, flags.output);
  } finally {
    faults.print();
  }
  for (const failure of findings.failures) warn("error", failure);
  return faults.errors > 0 ? EXIT.usage : findings.failures.size > 0 ? EXIT.failed : EXIT.done;
}

async function investigate(
  flags: ExplainFlags,
  sinks: { findings: Findings; faults: Faults; progress: Progress },
): Promise<void> {
  const { findings } = sinks;
  const given = flags.policy && (await readPolicies(flags.policy, sinks.faults));
  if (given?.length === 0) return;

  if (flags.filename) {
    await explainSaved(flags.filename, given ?? (await policiesForSaved(flags, findings)), sinks);
  } else {
    await connected(flags, async ({ client }) => {
      await explainLive(client, given ?? (await clusterPolicies(client, findings)), sinks);
    });
  }
}

/**
 * Chooses the policies for -f. Saved Events may not be from the current context's cluster, so a cluster's policies are
 * used only if a flag names that cluster.
 */
async function policiesForSaved(flags: ExplainFlags, findings: Findings): Promise<NamedSpec[]> {
  const namesCluster = [flags.kubeconfig, flags.context, flags.cluster, flags.server].some(Boolean);
  if (!namesCluster) return defaultPolicy("No policy or --context was given", findings.notes);
  return connected(flags, ({ client }) => clusterPolicies(client, findings));
}

/** The client library is loaded only when there is a cluster to talk to. */
async function connected<T>(options: KubeconfigOptions, use: (to: Connection) => Promise<T>): Promise<T> {
  return (await import("./connect.ts")).withCluster(options, use);
}

function answer(findings: Findings, format: Format): Promise<void> {
  return show(
    format,
    () => findings.all.map(toJson),
    (screen) => toTables(findings, format === "wide", screen),
    // The table output already includes the notes.
    format === "json" || format === "yaml" ? findings.notes : [],
  );
}
