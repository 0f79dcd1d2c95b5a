/** The `holds` command: who keeps each node from leaving, and what else the node waits for. */
import type { NamedDrainer } from "../api/names.ts";
import type { Selector } from "../api/selector.ts";
import { hasUncheckedOwners } from "../hold/advice/fields.ts";
import type { KubeconfigOptions } from "../kube/kubeconfig.ts";
import { systemClock } from "../runtime/clock.ts";
import { EXIT, UsageError } from "./errors.ts";
import { keepHeapSmall } from "./heap.ts";
import { answerTo, type Answer } from "./holds/answer.ts";
import { holdItems, nodeItems } from "./holds/items.ts";
import { otherWaits, toTables, unjudgedIn } from "./holds/render.ts";
import { readSaved } from "./holds/saved.ts";
import { isAboutNodes, type Question } from "./holds/question.ts";
import { Faults } from "./input/faults.ts";
import { withProgress } from "./output/progress.ts";
import { show, type Format } from "./output/show.ts";
import { counted, warn } from "./output/terminal.ts";

export interface HoldsFlags extends KubeconfigOptions {
  namespace?: string;
  allNamespaces?: boolean;
  by: "namespace" | "node";
  allNodes?: boolean;
  consolidation?: boolean;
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
  const { at, consolidation, labelColumns = [] } = flags;
  const question: Question = {
    namespace,
    by,
    allNodes,
    consolidation,
    drainer,
    nodeSelector,
    nodeNames,
    labelColumns,
    // This is a getter because the API server's first response corrects our clock, if this machine's is wrong.
    get nowMs() {
      return at ?? systemClock.wallTime();
    },
  };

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
    return faults.errors > 0 ? EXIT.usage : print(await answerTo(question, snapshot), flags);
  }

  const [{ withCluster }, { readLive }, { showTold }] = await Promise.all([
    import("./connect.ts"),
    import("./holds/live.ts"),
    import("./holds/told.ts"),
  ]);
  return withCluster(flags, async ({ client, namespace: own }) => {
    if (!flags.allNamespaces && !isAboutNodes(question)) question.namespace ??= own;
    const answer = await withProgress(async (progress) => {
      const snapshot = await readLive(client, question, progress);
      return snapshot && answerTo(question, snapshot);
    });
    if (answer) return print(answer, flags);
    const told = await showTold(client, question, flags.output);
    // That the operator has told a namespace nothing does not prove that it holds no node.
    return exitCodeOf({ isHeld: told > 0, isComplete: false }, flags);
  });
}

function exitCodeOf({ isHeld, isComplete }: { isHeld: boolean; isComplete: boolean }, flags: HoldsFlags): number {
  if (!flags.exitCode) return EXIT.done;
  if (isHeld) return EXIT.held;
  return isComplete ? EXIT.done : EXIT.failed;
}

/** Returns the exit code. */
async function print(answer: Answer, flags: HoldsFlags): Promise<number> {
  const { snapshot, by, nodeNames, nodeSelector } = answer;
  const format = flags.output;
  // A misspelt name must not pass for a node that nothing holds.
  const unknown = nodeNames?.find((name) => !snapshot.cluster.nodes.has(name));
  if (unknown !== undefined) throw new UsageError(`There is no node ${unknown}`);

  const matchesNone = nodeSelector !== undefined && answer.askedNodes.length === 0;
  if (matchesNone && flags.exitCode) throw new UsageError("No node matches -l, so nothing was checked");
  const notes = [...snapshot.notes];
  if (hasUncheckedOwners(answer.blocks)) {
    notes.push(
      "Some pods' owners were not checked, as we could not read them. The advice assumes that no operator manages those.",
    );
  }
  if (by === "node" && answer.namespace && answer.nodes.some(({ first }) => first.state !== "NotDue")) {
    notes.push("Evidence can name any namespace, so -n leaves it out.");
  }
  if (format === "json" || format === "yaml") {
    if (matchesNone) notes.push("No node matches -l.");
    const cautions = answer.nodes.flatMap((it) => it.cautions).length;
    if (by !== "node")
      notes.push(otherWaits(answer), cautions > 0 ? `${counted(cautions, "caution")}: see holds --by node.` : "");
  }
  await show(
    format,
    () => (by === "node" ? nodeItems(answer) : holdItems(answer)),
    (screen) => toTables({ ...answer, isWide: format === "wide" }, screen),
    notes.filter(Boolean),
  );
  const unjudged = unjudgedIn(answer);
  for (const text of unjudged) warn("warning", text);
  // Like any failure to read the cluster, this fails the command even without --exit-code.
  if (snapshot.cluster.arePdbsUnread && !flags.exitCode) return EXIT.failed;
  return exitCodeOf({ isHeld: answer.blocks.length > 0, isComplete: unjudged.length === 0 }, flags);
}
