/** The Kubernetes objects in a file or a folder, however they were saved. */
import { describeProblem, type Problem } from "../../api/policy.ts";
import { counted } from "../output/terminal.ts";
import type { Faults, Severity } from "./faults.ts";
import { piecesOf } from "./piece.ts";
import { isFields, search, type Fields } from "./search.ts";
import { filesAt, readText, STANDARD_INPUT } from "./text.ts";
import { offsetOf } from "./yaml.ts";

export { isFields, type Fields };

export interface Manifest {
  object: Fields;
  /** The file's name, for people. */
  file: string;
  /** Records a fault under the file's name, the field's line and the item's number. */
  complain: (problem: Problem, severity?: Severity) => void;
}

/** What the caller is looking for. */
export interface Wanted {
  noun: string;
  /** The command that saves them in a form that we read. */
  command: string;
  matches: (object: Fields) => boolean;
  /** The files are for `kubectl apply`, so anything but a manifest is an error. One may hold none of the wanted. */
  applied?: boolean;
}

interface Tally {
  found: number;
  otherKinds: Set<string>;
  otherLines: number;
}

export function nameOfFile(file: string): string {
  return file === STANDARD_INPUT ? "standard input" : file;
}

/** Hands over each wanted object, passes over other manifests, and counts other lines. Having none is an error. */
export async function readManifests(
  file: string,
  wanted: Wanted,
  faults: Faults,
  onManifest: (manifest: Manifest) => void,
): Promise<{ otherKinds: Set<string> }> {
  const tally: Tally = { found: 0, otherKinds: new Set(), otherLines: 0 };
  const errors = faults.errors;
  const cure = `Save ${wanted.noun} as JSON or YAML, not as a table: ${wanted.command}`;
  const refuse = (name: string, { code, message }: NodeJS.ErrnoException): void => {
    faults.add("error", () => `${nameOfFile(name)}: ${code === "ENOENT" ? "there is no such file" : message}`);
  };

  const files = await filesAt(file, wanted.applied).catch(refuse.bind(null, file));
  if (files?.length === 0) refuse(file, new Error(`is a folder with no file to read. ${cure}`));
  for (const each of files ?? []) {
    const decoded = await readText(each).catch(refuse.bind(null, each));
    if (!decoded) continue;
    if (decoded.text.trim() === "") refuse(each, new Error(`is empty. ${cure}`));
    for (const manifest of manifestsIn(nameOfFile(each), decoded, wanted, faults, tally)) onManifest(manifest);
  }

  const { found, otherKinds, otherLines } = tally;
  if (faults.errors > errors || wanted.applied) return { otherKinds };
  if (found === 0 && otherKinds.size + otherLines > 0) {
    faults.add("error", () => `${nameOfFile(file)}: holds no ${wanted.noun}${holdsOnly(otherKinds)}. ${cure}`);
  } else if (otherLines > 0) {
    faults.add("note", () => `${nameOfFile(file)}: passed over ${counted(otherLines, "line")} with no ${wanted.noun}`);
  }
  return { otherKinds };
}

export function holdsOnly(otherKinds: ReadonlySet<string>): string {
  const kinds = [...otherKinds];
  return kinds.length > 0 ? `, only ${kinds.slice(0, 5).join(", ")}${kinds.length > 5 ? " and more" : ""}` : "";
}

function* manifestsIn(
  file: string,
  { text, garbledAt }: { text: string; garbledAt?: number },
  wanted: Wanted,
  faults: Faults,
  tally: Tally,
): Iterable<Manifest> {
  const place = (offset: number, item?: number): string =>
    `${file}:${lineAt(text, offset)}: ${item === undefined ? "" : `item ${item}: `}`;
  if (garbledAt !== undefined) faults.add("error", () => `${place(garbledAt)}is not UTF-8; save the file as UTF-8`);

  // A reference to an object, or a line of a log, may have a kind too.
  const isManifest = (object: Fields): boolean =>
    wanted.matches(object)
      ? ["metadata", "spec", "involvedObject", "regarding"].some((field) => field in object) ||
        ("apiVersion" in object && !("name" in object))
      : typeof object.kind === "string" && (wanted.applied ?? "metadata" in object);

  for (const piece of piecesOf(text)) {
    const { offset, source = "", value } = piece;
    if (piece.flaw) {
      faults.add(piece.severity ?? "error", () => place(offset, piece.item) + String(piece.flaw));
      continue;
    }
    let isOther = true;
    for (const { object, flaw, path, item, list } of search(value, { ...piece, path: [] }, isManifest)) {
      const complain: Manifest["complain"] = (problem, severity = "error") => {
        const at = (): number => offset + offsetOf(source, [...path, ...problem.path]);
        faults.add(severity, () => place(at(), item) + describeProblem(problem));
      };
      const isWanted = object !== undefined && wanted.matches(object);
      if (isWanted || !object || list || path.length === 0) isOther = false;
      if (flaw) {
        complain({ path: [], message: flaw });
      } else if (isWanted) {
        tally.found++;
        yield { object, file, complain };
      } else if (
        object?.kind === "Status" &&
        (offset === 0 || text[offset - 1] === "\n") &&
        (path[0] ?? "object") === "object"
      ) {
        complain({ path: [], message: `is an error that the API server sent: ${String(object.message)}` });
      } else if (object) tally.otherKinds.add(String(object.kind));
    }
    if (isOther && (wanted.applied || (isFields(value) && value.apiVersion && !value.kind))) {
      faults.add("error", () => `${place(offset, piece.item)}is not a Kubernetes object, since it has no kind`);
    } else if (isOther) tally.otherLines += lineAt(source.trim(), Infinity);
  }
}

function lineAt(text: string, offset: number): number {
  let line = 1;
  for (let at = text.indexOf("\n"); at >= 0 && at < offset; at = text.indexOf("\n", at + 1)) line++;
  return line;
}
