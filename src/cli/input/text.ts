/** Expands folders, and reads a file or standard input as a stream of text. */
import { createReadStream, fstatSync, statSync } from "node:fs";
import { readdir } from "node:fs/promises";
import path from "node:path";
import { TextDecoder } from "node:util";
import { LIMITS } from "../../api/limits.ts";
import { UsageError } from "../errors.ts";

const STANDARD_INPUT = "-";
/** The encoding for each byte-order mark. A file without one is UTF-8. */
const ENCODINGS: Partial<Record<string, string>> = { fffe: "utf-16le", feff: "utf-16be" };
const { jsonFileBytes, otherFileBytes } = LIMITS;
export const TOO_MUCH_TEXT = `is over the limit of ${otherFileBytes / 2 ** 20} MiB for anything but JSON; use -o json`;
const TOO_MUCH_JSON = `is over the limit of ${jsonFileBytes / 2 ** 30} GiB of JSON; split it, or save less with --field-selector`;
const NOT_TEXT = "is not text in UTF-8, or in UTF-16 with a byte-order mark; if it is compressed, unpack it first";

export function nameOfFile(file: string): string {
  return file === STANDARD_INPUT ? "standard input" : file;
}

export function requireOneStandardInput(files: readonly string[]): void {
  if (files.indexOf(STANDARD_INPUT) === files.lastIndexOf(STANDARD_INPUT)) return;
  throw new UsageError("Standard input can be read only once. Give - for one file, and name the others.");
}

/**
 * Expands a folder to its files, skipping hidden and empty ones. `asKubectl` selects only those that `kubectl apply`
 * reads.
 */
export async function filesAt(name: string, asKubectl = false): Promise<string[]> {
  if (name === STANDARD_INPUT || !statSync(name).isDirectory()) return [name];
  const files = (await readdir(name, { recursive: !asKubectl }))
    .filter((file) => !/(^|[\\/])\./.test(file) && (asKubectl ? /\.(json|ya?ml)$/i.test(file) : !file.endsWith(".md")))
    .map((file) => path.join(name, file))
    .filter((file) => statSync(file, { throwIfNoEntry: false })?.isFile() && statSync(file).size > 0);
  if (files.length === 0) throw new Error("is a folder with no file to read");
  return files.sort();
}

/** Streams a file's text. Errors do not include the file's name, which the caller adds. */
export async function* textOf(file: string): AsyncIterable<string> {
  const { size } = file === STANDARD_INPUT ? fstatSync(0) : statSync(file);
  const stream = file === STANDARD_INPUT ? process.stdin : createReadStream(file);
  let decoder: TextDecoder | undefined;
  let [bytes, isJson, isEmpty] = [0, false, true];
  for await (const chunk of stream as AsyncIterable<Buffer>) {
    decoder ??= new TextDecoder(ENCODINGS[chunk.toString("hex", 0, 2)]);
    const text = decoder.decode(chunk, { stream: true });
    // The JSON may start on any line, because kubectl's warnings can precede it.
    isJson ||= /^(?:\[\s*)?\{\s*"/m.test(isEmpty ? text.trimStart() : text);
    isEmpty &&= text.trim() === "";
    bytes += chunk.length;
    if (Math.max(size, bytes) > (isJson ? jsonFileBytes : otherFileBytes)) {
      throw new Error(isJson ? TOO_MUCH_JSON : TOO_MUCH_TEXT);
    }
    if (bytes === chunk.length && text.slice(0, 1024).includes("\0")) throw new Error(NOT_TEXT);
    yield text;
  }
  if (isEmpty) throw new Error("is empty");
}
