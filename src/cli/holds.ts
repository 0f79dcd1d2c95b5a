/** The `holds` command: who keeps each node from leaving, and what else the node waits for. */
import type { NamedDrainer } from "../api/names.ts";
import type { Selector } from "../api/selector.ts";
import type { KubeconfigOptions } from "../kube/kubeconfig.ts";
import { systemClock } from "../runtime/clock.ts";
import { EXIT, UsageError } from "./errors.ts";
import { keepHeapSmall } from "./heap.ts";
import { answerTo, type Answer } from "./holds/answer.ts";
import { holdItems, nodeItems } from "./holds/items.ts";
import { otherWaits, toTables } from "./holds/render.ts";
import { readSaved } from "./holds/saved.ts";
import type { Question } from "./holds/question.ts";
import { Faults } from "./input/faults.ts";
import { withProgress } from "./output/progress.ts";
import { show, type Format } from "./output/show.ts";
import { counted } from "./output/terminal.ts";

export interface HoldsFlags extends KubeconfigOptions {
  namespace?: string;
  allNamespaces?: boolean;
  by: "namespace" | "node";
  allNodes?: boolean;
  drainer?: NamedDrainer;
  selector?: Selector;
  node?: string[];
  filename?: string[];
  /** In epoch milliseconds. */
  at?: number;
  labelColumns?: string[];
  exitCode?: boolean;
  output: Format;
}

export async function holds(flags: HoldsFlags): Promise<number> {
  const { namespace, by, allNodes = false, drainer, selector: nodeSelector, node: nodeNames } = flags;
  const { at, labelColumns = [] } = flags;
  const question: Question = {
    namespace,
    by,
    allNodes,
    drainer,
    nodeSelector,
    nodeNames,
    labelColumns,
    // This is a getter because the API server's first response corrects our clock, if this machine's is wrong.
    get nowMs() {
      return at ?? systemClock.wallTime();
    },
  };
  const exitCode = (count: number): number => (flags.exitCode && count > 0 ? EXIT.held : EXIT.done);

  if (flags.filename) {
    keepHeapSmall();
    const faults = new Faults();
    const snapshot = await withProgress((progress) =>
      readSaved(flags.filename ?? [], question, faults, progress),
    ).finally(() => {
      faults.print();
    });
    if (at === undefined)
      snapshot.notes.push("Judged as of now. If the file is older, give --at the time it was saved.");
    // We answer nothing if a file is damaged, since an answer from part of a cluster would look complete.
    return faults.errors > 0 ? EXIT.usage : exitCode(await print(await answerTo(question, snapshot), flags));
  }

  const [{ withCluster }, { readLive }, { showTold }] = await Promise.all([
    import("./connect.ts"),
    import("./holds/live.ts"),
    import("./holds/told.ts"),
  ]);
  return withCluster(flags, async ({ client, namespace: own }) => {
    // A question about nodes is about every tenant on them, unless -n says otherwise.
    const isAboutNodes = allNodes || by === "node" || (nodeSelector ?? nodeNames) !== undefined;
    if (!flags.allNamespaces && !isAboutNodes) question.namespace ??= own;
    const answer = await withProgress(async (progress) => {
      const snapshot = await readLive(client, question, progress);
      return snapshot && answerTo(question, snapshot);
    });
    return exitCode(await (answer ? print(answer, flags) : showTold(client, question, flags.output)));
  });
}

/** Returns how many times a holder keeps a pod on a node, for the exit code. */
async function print(answer: Answer, flags: HoldsFlags): Promise<number> {
  const { snapshot, by, nodeNames, nodeSelector } = answer;
  const format = flags.output;
  // A misspelt name must not pass for a node that nothing holds.
  const unknown = nodeNames?.find((name) => !snapshot.cluster.nodes.has(name));
  if (unknown !== undefined) throw new UsageError(`There is no node ${unknown}`);

  const matchesNone = nodeSelector !== undefined && answer.askedNodes.length === 0;
  if (matchesNone && flags.exitCode) throw new UsageError("No node matches -l, so nothing was checked");
  const notes = [...snapshot.notes];
  if (format === "json" || format === "yaml") {
    if (matchesNone) notes.push("No node matches -l.");
    const cautions = answer.nodes.flatMap((it) => it.cautions).length;
    if (by !== "node")
      notes.push(otherWaits(answer), cautions > 0 ? `${counted(cautions, "caution")}: see holds --by node.` : "");
  }
  await show(
    format,
    () => (by === "node" ? nodeItems(answer.nodes) : holdItems(answer.blocks)),
    (screen) => toTables({ ...answer, isWide: format === "wide" }, screen),
    notes.filter(Boolean),
  );
  return answer.blocks.length;
}
