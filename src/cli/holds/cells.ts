/** The columns and cells that the tables by namespace and by node share. */
import { groupBy } from "../../api/collections.ts";
import { formatTime } from "../../api/source.ts";
import { ownerOf } from "../../hold/advice/fields.ts";
import { adviceKeyOf } from "../../hold/advice/pods.ts";
import type { Block, Blocks } from "../../hold/assess/block.ts";
import { age } from "../../api/age.ts";
import type { Column } from "../output/layout.ts";
import { number } from "../output/terminal.ts";
import type { Answer } from "./answer.ts";

export interface Report extends Answer {
  isWide: boolean;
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

/** Groups blocks into rows: one for each PDB, and one for the pods of a top owner that need the same advice. */
export function byHolder(blocks: readonly Block[]): Blocks[] {
  return [...groupBy(blocks, holderKeyOf).values()];
}

export function holderKeyOf(block: Block): string {
  const { kind, namespace, name } = block.holder;
  const owner = kind === "Pod" ? ownerOf(block) : undefined;
  return (owner ? [namespace, owner.kind, owner.name, block.cause, adviceKeyOf(block)] : [namespace, kind, name]).join(
    " ",
  );
}

export function holderOf(blocks: Blocks): string {
  const [{ holder }] = blocks;
  if (holder.kind !== "Pod") return `pdb/${holder.name}`;
  const owner = ownerOf(blocks[0]);
  const pods = blocks.length === 1 ? `pod/${holder.name}` : `${number(blocks.length)} pods`;
  return owner ? `${pods} of ${owner.kind.toLowerCase()}/${owner.name}` : pods;
}
