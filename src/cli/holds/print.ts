/** Prints the answer of `holds` with its notes, and chooses the exit code. */
import { hasUncheckedOwners } from "../../hold/advice/fields.ts";
import { EXIT, UsageError } from "../errors.ts";
import type { HoldsFlags } from "../holds.ts";
import { show } from "../output/show.ts";
import { counted, warn } from "../output/terminal.ts";
import type { Answer } from "./answer.ts";
import { holdItems, nodeItems } from "./items.ts";
import { otherWaits, toTables, unjudgedIn } from "./render.ts";

export function exitCodeOf(
  { isHeld, isComplete }: { isHeld: boolean; isComplete: boolean },
  flags: HoldsFlags,
): number {
  if (!flags.exitCode) return EXIT.done;
  if (isHeld) return EXIT.held;
  return isComplete ? EXIT.done : EXIT.failed;
}

/** Returns the exit code. */
export async function print(answer: Answer, flags: HoldsFlags): Promise<number> {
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
