/** The `holds` command: who keeps each node from leaving, and what else the node waits for. */
import type { NamedDrainer } from "../api/names.ts";
import type { Selector } from "../api/selector.ts";
import type { KubeconfigOptions } from "../kube/kubeconfig.ts";
import { systemClock } from "../runtime/clock.ts";
import { EXIT } from "./errors.ts";
import { keepHeapSmall } from "../runtime/heap.ts";
import { answerTo } from "./holds/answer.ts";
import { exitCodeOf, print } from "./holds/print.ts";
import { isAboutNodes, type Question } from "./holds/question.ts";
import { withProgress } from "./output/progress.ts";
import type { Format } from "./output/show.ts";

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

  return flags.filename ? fromFiles(flags.filename, question, flags) : fromCluster(question, flags);
}

async function fromFiles(files: readonly string[], question: Question, flags: HoldsFlags): Promise<number> {
  const [{ readSaved }, { Faults }] = await Promise.all([import("./holds/saved.ts"), import("./input/faults.ts")]);
  keepHeapSmall();
  const faults = new Faults();
  const snapshot = await withProgress((progress) => readSaved(files, question, faults, progress)).finally(() => {
    faults.print();
  });
  if (flags.at === undefined)
    snapshot.notes.push("Judged as of now. If the file is older, give --at the time it was saved.");
  // We answer nothing if a file is damaged, since an answer from part of a cluster would look complete.
  return faults.errors > 0 ? EXIT.usage : print(await answerTo(question, snapshot), flags);
}

async function fromCluster(question: Question, flags: HoldsFlags): Promise<number> {
  const [{ withCluster }, { readLive }] = await Promise.all([import("./connect.ts"), import("./holds/live.ts")]);
  return withCluster(flags, async ({ client, namespace: own }) => {
    if (!flags.allNamespaces && !isAboutNodes(question)) question.namespace ??= own;
    const answer = await withProgress(async (progress) => {
      const snapshot = await readLive(client, question, progress);
      return snapshot && answerTo(question, snapshot);
    });
    if (answer) return print(answer, flags);
    const { showTold } = await import("./holds/told.ts");
    const told = await showTold(client, question, flags.output);
    // That the operator has told a namespace nothing does not prove that it holds no node.
    return exitCodeOf({ isHeld: told > 0, isComplete: false }, flags);
  });
}
