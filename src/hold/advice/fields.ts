/** The structured fields that accompany a hold's message in the command's output, such as `owner` and `fix`. */
import { isCustomResource } from "../../api/marks.ts";
import type { Block, Blocks } from "../assess/block.ts";
import { managerNameOf } from "./owners.ts";
import { safePatchFor } from "./pdbs.ts";
import { unreadyReasonOf } from "./unready-pods.ts";

const UNREADY_LISTED = 10;

/** The top owner of the pod that is held. */
export function ownerOf({ pod, tenant }: Block): { kind: string; name: string } | undefined {
  const { top } = tenant.ownershipOf(pod);
  return top && { kind: top.kind, name: top.name };
}

/** Whether some advice takes a workload for unmanaged only because we could not read it. */
export function hasUncheckedOwners(blocks: readonly Block[]): boolean {
  return blocks.some(({ pod, tenant }) => {
    const { top } = tenant.ownershipOf(pod);
    return top !== undefined && !top.isRead && !isCustomResource(top);
  });
}

export function managerOf({ holder, tenant }: Block): string | undefined {
  const ownership = tenant.ownershipOf(holder);
  return managerNameOf(ownership, holder) ?? ownership.deployer;
}

export function unreadyOf({ holder, tenant }: Block): { name: string; reason: string }[] | undefined {
  const pods = holder.kind === "Pod" ? [] : tenant.coverageOf(holder).unready.slice(0, UNREADY_LISTED);
  return pods.length > 0
    ? pods.map((pod) => ({ name: pod.name, reason: unreadyReasonOf(pod, tenant.nowMs) }))
    : undefined;
}

/** One kubectl command that frees a node from this hold. It is for a person to read and run; we never run it. */
export function fixFor(hold: Blocks): string | undefined {
  const [{ holder, tenant }] = hold;
  const spec = holder.kind === "Pod" ? undefined : safePatchFor(hold, holder, tenant.coverageOf(holder));
  if (!spec) return undefined;
  const flags = `-n ${shellQuoted(holder.namespace)} --type=merge -p ${shellQuoted(JSON.stringify({ spec }))}`;
  const name = shellQuoted(holder.name);
  // Kubernetes accepts almost any name for a PDB, even one that kubectl would take for a flag.
  return `kubectl patch pdb ${holder.name.startsWith("-") ? `${flags} -- ${name}` : `${name} ${flags}`}`;
}

function shellQuoted(word: string): string {
  return /^[\w.-]+$/.test(word) ? word : `'${word.replaceAll("'", String.raw`'\''`)}'`;
}
