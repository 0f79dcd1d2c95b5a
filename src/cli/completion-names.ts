/** Completes the names of namespaces, contexts, clusters and users. This module is loaded only when one is needed. */
import { homedir } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { Command } from "commander";
import { NAMESPACE } from "../api/kinds.ts";
import { metadataOf } from "../api/live-object.ts";
import { namesOf, type EntryKind, type KubeconfigOptions } from "../kube/kubeconfig.ts";
import { pages } from "../kube/list-watch.ts";
import { clusterOptions } from "./cluster-flags.ts";
import { withCluster } from "./connect.ts";

/** The shell is unresponsive during completion, so do not wait long for the cluster. */
const TIMEOUT_MS = 5000;

/** Uses the connection flags in `words`. Returns no names on any failure, because completion cannot display errors. */
export async function namesFor(kind: EntryKind | "namespace", words: string[]): Promise<string[]> {
  try {
    const flags = connectionFlagsIn(words);
    if (kind !== "namespace") return namesOf(kind, flags);
    return await Promise.race([namespaces(flags), sleep(TIMEOUT_MS, [], { ref: false })]);
  } catch {
    return [];
  }
}

function connectionFlagsIn(words: string[]): KubeconfigOptions {
  const command = new Command().exitOverride().configureOutput({ outputError: () => undefined });
  for (const option of clusterOptions()) command.addOption(option);
  command.parseOptions(words.map(expanded));
  return command.opts();
}

/** Expands quotes, `~` and variables, because the shell passes the words to a completer exactly as typed. */
function expanded(word: string): string {
  return word
    .replace(/["']/g, "")
    .replace(/^~(?=\/)/, homedir)
    .replace(/\$\{?(\w+)\}?/g, (_, name: string) => process.env[name] ?? "");
}

function namespaces(flags: KubeconfigOptions): Promise<string[]> {
  return withCluster(flags, async ({ client }) => {
    const names: string[] = [];
    for await (const { items } of pages(client, { resource: NAMESPACE, metadataOnly: true }))
      names.push(...Array.from(items, (item) => metadataOf(item).name));
    return names;
  });
}
