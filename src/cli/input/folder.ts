/** Picks the saved objects out of a folder that also has logs and other files, as a must-gather or a support bundle does. */
import { statSync } from "node:fs";
import { distinct } from "../../api/collections.ts";
import type { Fields } from "./piece.ts";
import { textOf } from "./text.ts";

const MANIFEST_NAME = /\.(jsonl?|ndjson|ya?ml)$/i;
const LOG_NAME = /(\.log([-.][^\\/]*)?|[\\/]logs?\.txt)$/i;
const MANIFEST_START = /^\s*(?:\[\s*)?\{\s*"|^(?:apiVersion|kind|items):/m;
const KIND_FIELD = /\bkind["']? *: *["']?(\w+)/g;
const CUSTOM_API_VERSION = /\bapiVersion["']? *: *["']?([\w-]+\.[\w.-]+\/\w+)/;
const SOME_METADATA = { name: "name", uid: "uid" };

/** Whether a file may have a wanted object, judged by its name and its start. In doubt it may, so that damage is reported. */
export async function mayHaveObjects(file: string, matches: (object: Fields) => boolean): Promise<boolean> {
  const isManifestName = MANIFEST_NAME.test(file);
  if (!isManifestName && LOG_NAME.test(file)) return false;
  const start = await startOf(file);
  if (start === undefined) return isManifestName;

  const kinds = Array.from(start.matchAll(KIND_FIELD), ([, kind = ""]) => kind.replace(/List$/, "")).filter(Boolean);
  const apiVersions = [undefined, CUSTOM_API_VERSION.exec(start)?.[1]];
  // A Status is the API server's refusal, saved in place of the objects.
  const namesWantedKind = distinct(kinds).some(
    (kind) =>
      kind === "Status" || apiVersions.some((apiVersion) => matches({ apiVersion, kind, metadata: SOME_METADATA })),
  );
  if (!isManifestName) return namesWantedKind && start.search(MANIFEST_START) === 0;
  const isWholeFile = Buffer.byteLength(start) >= statSync(file).size;
  const mayBeCutShort = kinds.length === 0 && /apiVersion|items/.test(start);
  return namesWantedKind || mayBeCutShort || !isWholeFile;
}

/** Undefined if the file is not text, or cannot be read. */
async function startOf(file: string): Promise<string | undefined> {
  try {
    for await (const text of textOf(file)) return text;
  } catch {
    // Whoever reads the whole file reports the error.
  }
  return undefined;
}
