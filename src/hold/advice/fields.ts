/** The structured fields that accompany a hold's message in the command's output: `managedBy`, `unready` and `fix`. */
import type { Block, Blocks } from "../assess/block.ts";
import { operatorOf } from "./operators.ts";
import { safePatchFor } from "./pdbs.ts";
import { customControllerOf } from "./pods.ts";

const UNREADY_LISTED = 10;

export function managerOf({ holder }: Block): string | undefined {
  return (holder.kind === "Pod" ? customControllerOf(holder)?.kind : operatorOf(holder)?.name) ?? holder.deployer;
}

export function unreadyOf({ holder, tenant }: Block): { name: string; reason?: string }[] | undefined {
  const pods = holder.kind === "Pod" ? [] : tenant.coverageOf(holder).unready.slice(0, UNREADY_LISTED);
  return pods.length > 0 ? pods.map(({ name, unreadyReason }) => ({ name, reason: unreadyReason })) : undefined;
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
