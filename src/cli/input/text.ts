/** From a file's name to its text, in whichever encoding a shell or an editor saved it. */
import { isUtf8 } from "node:buffer";
import { createReadStream, statSync } from "node:fs";
import { readdir } from "node:fs/promises";
import path from "node:path";
import { LIMITS } from "../../api/limits.ts";
import { UsageError } from "../errors.ts";

const STANDARD_INPUT = "-";
const TOO_LARGE = `is over the limit of ${LIMITS.fileBytes >> 20} MiB; split it, or save less with --field-selector`;

export function nameOfFile(file: string): string {
  return file === STANDARD_INPUT ? "standard input" : file;
}

export function requireOneStandardInput(files: readonly string[]): void {
  if (files.indexOf(STANDARD_INPUT) === files.lastIndexOf(STANDARD_INPUT)) return;
  throw new UsageError("Standard input can be read only once. Give - for one file, and name the others.");
}

/** A folder means the files in it, but for hidden and empty ones. With `asKubectl`, those that kubectl would apply. */
export async function filesAt(name: string, asKubectl = false): Promise<string[]> {
  if (name === STANDARD_INPUT || !statSync(name).isDirectory()) return [name];
  const files = (await readdir(name, { recursive: !asKubectl }))
    .filter((file) => !/(^|[\\/])\./.test(file) && (asKubectl ? /\.(json|ya?ml)$/i.test(file) : !file.endsWith(".md")))
    .map((file) => path.join(name, file))
    .filter((file) => statSync(file, { throwIfNoEntry: false })?.isFile() && statSync(file).size > 0);
  if (files.length === 0) throw new Error("is a folder with no file to read");
  return files.sort();
}

/** `isGarbled` says that U+FFFD stands for a byte that is not UTF-8. An error leaves out the file's name. */
export async function readText(file: string): Promise<{ text: string; isGarbled: boolean }> {
  const stream = file === STANDARD_INPUT ? process.stdin : createReadStream(file, { highWaterMark: 1 << 20 });
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of stream as AsyncIterable<Buffer>) {
    if ((size += chunk.length) > LIMITS.fileBytes) throw new Error(TOO_LARGE);
    chunks.push(chunk);
  }
  const bytes = Buffer.concat(chunks, size);
  const [first, second] = bytes;
  // Without a byte-order mark, UTF-16 shows by the zero half of the ASCII character that any manifest begins with.
  const encoding = first === 0xff || second === 0 ? "utf-16le" : first === 0xfe || first === 0 ? "utf-16be" : "utf-8";
  // Files that were joined with `cat` have a mark at the start of each.
  const text = new TextDecoder(encoding).decode(bytes).replace(/(?:\r\n?|\n(?=\uFEFF))\uFEFF*/g, "\n");
  if (text.slice(0, 1024).includes("\0")) throw new Error("is not text; if it is compressed, unpack it first");
  if (text.trim() === "") throw new Error("is empty");
  return { text, isGarbled: encoding === "utf-8" && !isUtf8(bytes) };
}
