/**
 * Reads Kubernetes objects from files and folders of JSON, YAML or logs. The steps are: text.ts decodes a file,
 * split.ts divides it into pieces, and search.ts finds the objects in each piece.
 */
import { basename } from "node:path";
import { distinct } from "../../api/collections.ts";
import { describeProblem, type Problem } from "../../api/policy.ts";
import { listed, NAMES_LISTED } from "../../hold/advice/words.ts";
import { counted } from "../output/terminal.ts";
import type { Faults, Severity } from "./faults.ts";
import { mayHaveObjects } from "./folder.ts";
import { isFields, newlinesIn, NO_KIND, type Fields, type Piece } from "./piece.ts";
import { search } from "./search.ts";
import { piecesOf } from "./split.ts";
import { filesAt, nameOfFile, textOf } from "./text.ts";
import { offsetOf } from "./yaml.ts";

export interface Manifest {
  object: Fields;
  /** The file's name as shown in messages. */
  file: string;
  /** Reports a problem with this object, prefixed with the file name, the field's line and the item's number. */
  complain: (problem: Problem, severity?: Severity) => void;
}

/** What the caller is looking for, and what to do with each. */
export interface Wanted {
  noun: string;
  /** A kubectl command that saves such objects, which error messages suggest. */
  command: string;
  matches: (object: Fields) => boolean;
  take: (manifest: Manifest) => void;
  /**
   * The files are meant for `kubectl apply`. Anything but a manifest is an error, and only one file needs a wanted
   * object.
   */
  applied?: boolean;
  /** In a folder, skip logs and the files of other kinds, where they would otherwise be searched. */
  skipsOtherFiles?: boolean;
}

interface Tally {
  found: number;
  otherKinds: Set<string>;
  otherLines: number;
  otherItems: number;
}

/** A line that is not blank, a comment, or a YAML directive or document marker. */
const LINE = /(?<![^\n])[ \t]*(?!#|\/\/|%|---|\.\.\.)\S/g;
const GARBLED = "has a character that was lost in decoding; if the file is not UTF-8, save it as UTF-8";

/**
 * Calls `wanted.take` for each wanted object and skips everything else. It is an error if a file has only other
 * content.
 */
export async function readManifests(names: readonly string[], wanted: Wanted, faults: Faults): Promise<void> {
  const { noun, command, matches, applied, skipsOtherFiles } = wanted;
  const advice = `Save ${noun} as JSON or YAML, not as a table: ${command}`;
  const refuse = (name: string, { code, message }: NodeJS.ErrnoException): void => {
    const cause = code === "ENOENT" ? "there is no such file" : code ? message : `${message}. ${advice}`;
    faults.add("error", () => `${nameOfFile(name)}: ${cause}`);
  };
  async function* piecesIn(file: string): AsyncIterable<Piece> {
    try {
      yield* piecesOf(textOf(file), applied);
    } catch (error) {
      refuse(file, error as Error);
    }
  }
  const withoutMatches: string[] = [];

  for (const name of names) {
    const [errors, tally] = [faults.errors, { found: 0, otherKinds: new Set<string>(), otherLines: 0, otherItems: 0 }];
    const skipped: string[] = [];
    for (const file of (await filesAt(name, applied).catch(refuse.bind(null, name))) ?? []) {
      if (skipsOtherFiles && file !== name && !(await mayHaveObjects(file, matches))) skipped.push(basename(file));
      else for await (const piece of piecesIn(file)) readPiece(nameOfFile(file), piece, wanted, faults, tally);
    }
    if (skipped.length > 0) {
      const what = counted(skipped.length, "log or file of another kind", "logs and files of other kinds");
      faults.add(
        "note",
        () => `${name}: skipped ${what}, such as ${listed(distinct(skipped).slice(0, NAMES_LISTED), NAMES_LISTED)}`,
      );
    }
    const { found, otherKinds, otherLines, otherItems } = tally;
    if (faults.errors > errors) continue;
    if (found === 0 && (applied ?? otherKinds.size + otherLines + otherItems > 0)) {
      const only = otherKinds.size > 0 ? `, only ${[...otherKinds].slice(0, 10).join(", ")}` : "";
      withoutMatches.push(`${nameOfFile(name)}: contains no ${noun}${only}${applied ? "" : `. ${advice}`}`);
    } else if (otherLines > 0) {
      faults.add("note", () => `${nameOfFile(name)}: passed over ${counted(otherLines, "line")} with no ${noun}`);
    }
  }
  // `validate *.yaml` may include files with other manifests. That is an error only if no file had anything to check.
  for (const text of withoutMatches)
    faults.add(applied && withoutMatches.length < names.length ? "warning" : "error", () => text);
}

function readPiece(file: string, piece: Piece, wanted: Wanted, faults: Faults, tally: Tally): void {
  const { matches, take, applied } = wanted;
  const { source = "", value } = piece;
  const tell = (at: () => number, message: string, item = piece.item, severity = piece.severity): void => {
    const place = (): string => `${file}:${piece.line + newlinesIn(source, at())}${item ? `: item ${item}` : ""}`;
    faults.add(severity ?? "error", () => `${place()}: ${message}`);
  };
  if (piece.flaw) {
    tell(() => 0, piece.flaw);
    return;
  }
  // A `kind` is not enough: object references, log lines and Lists have one too. A manifest also has `metadata.name`.
  const isManifest = (it: Fields): boolean =>
    matches(it) ||
    it.kind === "Status" ||
    (typeof it.kind === "string" && !("items" in it) && (applied ?? (isFields(it.metadata) && "name" in it.metadata)));
  let [isRead, isTaken] = [false, false];

  for (const { object, flaw, path, item } of search(value, { ...piece, path: [] }, { isManifest, matches })) {
    const complain: Manifest["complain"] = (problem, severity) => {
      tell(() => offsetOf(source, [...path, ...problem.path]), describeProblem(problem), item, severity);
    };
    // True if the object stands alone or in a watch event. A log line that wraps an unwanted object counts as a skipped
    // line.
    const isBare = path.every((step) => step === "object");
    isRead ||= !object || matches(object) || isBare || item !== undefined;
    const refusal = object?.kind === "Status" && object.status !== "Success" && (object.message ?? object.status);
    if (flaw) complain({ path: [], message: flaw });
    else if (object && matches(object)) {
      tally.found++;
      isTaken = true;
      take({ object, file, complain });
    } else if (typeof refusal === "string" && isBare) {
      complain({ path: [], message: `is an error that the API server sent: ${refusal}` });
    } else if (object) tally.otherKinds.add(String(object.kind));
  }

  // U+FFFD marks a decoding error. In a saved object it is only a warning, because the API server also writes it.
  const garbled = isTaken ? source.indexOf("\uFFFD") : -1;
  if (garbled >= 0) tell(() => garbled, GARBLED, piece.item, applied ? "error" : "warning");
  if (isRead) return;
  if (applied && value !== null) tell(() => offsetOf(source, []), NO_KIND);
  else if (piece.item) tally.otherItems++;
  else tally.otherLines += source.match(LINE)?.length ?? 0;
}
