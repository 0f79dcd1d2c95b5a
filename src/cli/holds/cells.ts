/** The columns and cells that the tables by namespace and by node share. */
import { earliestOf, groupBy } from "../../api/collections.ts";
import { formatTime } from "../../api/source.ts";
import type { Block, Blocks } from "../../hold/assess/block.ts";
import { age } from "../../api/age.ts";
import type { Column } from "../output/layout.ts";
import { number } from "../output/terminal.ts";
import type { Answer } from "./answer.ts";

export interface Report extends Answer {
  isWide: boolean;
}

export function sinceOf(items: readonly { sinceMs?: number }[]): number | undefined {
  return earliestOf(items, ({ sinceMs }) => sinceMs);
}

export function deadlineOf(blocks: readonly Block[]): number | undefined {
  return earliestOf(blocks, ({ deadlineMs }) => deadlineMs);
}

export function timeColumns<Row>(
  { nowMs, isWide }: Report,
  heading: string,
  since: (row: Row) => number | undefined,
  deadline: (row: Row) => number | undefined,
): Column<Row>[] {
  const left = (ms: number | undefined): string =>
    ms === undefined ? "" : isWide ? formatTime(ms) : ms > nowMs ? `in ${age(ms - nowMs)}` : "now";
  const ago = (ms: number | undefined): string => (ms === undefined ? "" : age(nowMs - ms));
  return [
    { heading, text: (row) => ago(since(row)) },
    {
      heading: "DEADLINE",
      text: (row) => left(deadline(row)),
      style: (row) => (deadline(row) === undefined ? undefined : "red"),
    },
  ];
}

/** Groups blocks into rows: one for each PDB, and one for the pods of a controller that hold for the same cause. */
export function byHolder(blocks: readonly Block[]): Blocks[] {
  return [...groupBy(blocks, holderKeyOf).values()];
}

export function holderKeyOf({ holder, cause }: Block): string {
  const { kind, namespace, name, controller } = holder;
  return kind === "Pod" && controller ? `${namespace} ${controller.uid} ${cause}` : `${namespace} ${kind} ${name}`;
}

export function holderOf(blocks: Blocks): string {
  const [{ holder }] = blocks;
  if (holder.kind !== "Pod") return `pdb/${holder.name}`;
  const { kind = "", name = "" } = holder.controller ?? {};
  return blocks.length === 1 ? `pod/${holder.name}` : `${number(blocks.length)} pods of ${kind.toLowerCase()}/${name}`;
}
