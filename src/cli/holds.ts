/** `holds`: the operator's own rules, on a list or a file in place of its informers. */
import { groupBy } from "../api/collections.ts";
import { BudgetIndex } from "../hold/budget-index.ts";
import { blocksOn } from "../hold/rules.ts";
import type { KubeconfigOptions } from "../kube/kubeconfig.ts";
import { EXIT } from "./errors.ts";
import { toItems, toTables } from "./holds/render.ts";
import { readSaved } from "./holds/saved.ts";
import { duesIn, type Question, type Snapshot } from "./holds/snapshot.ts";
import { Faults } from "./input/faults.ts";
import { withProgress } from "./output/progress.ts";
import { show, type Format } from "./output/show.ts";

export interface HoldsFlags extends KubeconfigOptions {
  namespace?: string;
  allNamespaces?: boolean;
  by: "namespace" | "node";
  allNodes?: boolean;
  filename?: string[];
  /** In epoch milliseconds. */
  at?: number;
  labelColumns?: string[];
  exitCode?: boolean;
  output: Format;
}

export async function holds(flags: HoldsFlags): Promise<number> {
  const { namespace, allNodes = false, at: nowMs = Date.now(), labelColumns = [] } = flags;
  const question: Question = { namespace, allNodes, nowMs, labelColumns };
  const exitCode = (count: number): number => (flags.exitCode && count > 0 ? EXIT.held : EXIT.done);

  if (flags.filename) {
    const faults = new Faults();
    const snapshot = await withProgress((progress) =>
      readSaved(flags.filename ?? [], question, faults, progress),
    ).finally(() => {
      faults.print();
    });
    if (flags.at === undefined)
      snapshot.notes.push("Judged as of now. If the file is older, give --at the time it was saved.");
    // Part of a cluster would give an answer that looks whole.
    return faults.errors > 0 ? EXIT.usage : exitCode(await answer(snapshot, question, flags));
  }

  const [{ withCluster }, { readLive }, { showTold }] = await Promise.all([
    import("./connect.ts"),
    import("./holds/live.ts"),
    import("./holds/told.ts"),
  ]);
  return withCluster(flags, async ({ client, namespace: own }) => {
    // A question about nodes is about every tenant on them, unless -n says otherwise.
    if (!flags.allNamespaces && !allNodes && flags.by !== "node") question.namespace ??= own;
    const snapshot = await withProgress((progress) => readLive(client, question, progress));
    return exitCode(await (snapshot ? answer(snapshot, question, flags) : showTold(client, question, flags.output)));
  });
}

/** Returns how many blocks there are. */
async function answer(snapshot: Snapshot, question: Question, { by, output }: HoldsFlags): Promise<number> {
  const dues = duesIn(snapshot, question);
  const budgets = new BudgetIndex(snapshot.budgets);
  const blocks = [...groupBy(snapshot.pods, ({ nodeName }) => nodeName)].flatMap(([node, pods]) =>
    blocksOn(dues.get(node) ?? [], pods, budgets, question.nowMs),
  );
  const report = { ...question, snapshot, dues, blocks, by, isWide: output === "wide" };
  await show(
    output,
    () => toItems(blocks),
    (screen) => toTables(report, screen),
    snapshot.notes,
  );
  return blocks.length;
}
