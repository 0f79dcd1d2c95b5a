import { hash } from "node:crypto";
import { isSubdomain } from "../api/names.ts";

const HASH_LENGTH = 16;
const MAX_NAME_LENGTH = 253;

/**
 * `<target name>.<hash>`. This is a stored format (docs/how-it-works.md): after any change here, an upgrade would write
 * every live Event a second time under a new name.
 */
export function eventName(target: { name: string; uid: string }, identity: string): string {
  const digest = hash("sha256", `${target.uid}\n${identity}`).slice(0, HASH_LENGTH);
  const name = `${target.name}.${digest}`;
  if (isSubdomain(name)) return name;

  // The target's name is too long, or has characters that an Event's name may not have.
  const labels = target.name
    .toLowerCase()
    .slice(0, MAX_NAME_LENGTH - HASH_LENGTH - 1)
    .split(".")
    .map((label) => label.replace(/[^a-z0-9]/g, "-").replace(/^-+|-+$/g, ""))
    .filter(Boolean);
  return [...labels, digest].join(".");
}
