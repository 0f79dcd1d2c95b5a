import { hash } from "node:crypto";
import type { Wording } from "../api/notice.ts";
import { isSubdomain } from "../api/names.ts";

const HASH_LENGTH = 16;
const MAX_NAME_LENGTH = 253;

/** A stored format (docs/how-it-works.md): a change here would write every live mirror a second time. */
export function mirrorName(targetName: string, targetUid: string, wording: Pick<Wording, "identity">): string {
  const digest = hash("sha256", `${targetUid}\n${wording.identity}`).slice(0, HASH_LENGTH);
  const name = `${targetName}.${digest}`;
  if (isSubdomain(name)) return name;

  const labels = targetName
    .toLowerCase()
    .slice(0, MAX_NAME_LENGTH - HASH_LENGTH - 1)
    .split(".")
    .map((label) => label.replace(/[^a-z0-9]/g, "-").replace(/^-+|-+$/g, ""))
    .filter(Boolean);
  return [...labels, digest].join(".");
}
