/** From a file's name to its text, in whichever encoding a shell or an editor saved it. */
import { isUtf8 } from "node:buffer";
import { createReadStream, statSync } from "node:fs";
import { readdir } from "node:fs/promises";
import path from "node:path";
import { LIMITS } from "../../api/limits.ts";

export const STANDARD_INPUT = "-";

const TOO_LARGE = `is over the limit of ${LIMITS.fileBytes >> 20} MiB; split it, or save less with --field-selector`;

/** A folder means the files in it, but for hidden and empty ones. With `asKubectl`, those that kubectl would apply. */
export async function filesAt(name: string, asKubectl = false): Promise<string[]> {
  if (name === STANDARD_INPUT || !statSync(name).isDirectory()) return [name];
  return (await readdir(name, { recursive: !asKubectl }))
    .filter((file) => !/(^|[\\/])\./.test(file) && (asKubectl ? /\.(json|ya?ml)$/i.test(file) : !file.endsWith(".md")))
    .map((file) => path.join(name, file))
    .filter((file) => statSync(file).isFile() && statSync(file).size > 0)
    .sort();
}

/** `garbledAt` is where the first byte that is not UTF-8 was. An error gives the cause, and not the file's name. */
export async function readText(file: string): Promise<{ text: string; garbledAt?: number }> {
  const bytes = await readBytes(file);
  const [first, second] = bytes;
  // Without a byte-order mark, UTF-16 shows by the zero half of the ASCII character that any manifest begins with.
  const encoding = first === 0xff || second === 0 ? "utf-16le" : first === 0xfe || first === 0 ? "utf-16be" : "utf-8";
  const raw = new TextDecoder(encoding).decode(bytes);
  if (raw.slice(0, 1024).includes("\0")) throw new Error("is not text; if it is compressed, unpack it first");

  // Files that were joined with `cat` have a mark at the start of each.
  const text = raw.replace(/\r\n?/g, "\n").replace(/(^|\n)\uFEFF+/g, "$1");
  return encoding !== "utf-8" || isUtf8(bytes) ? { text } : { text, garbledAt: text.indexOf("\uFFFD") };
}

async function readBytes(file: string): Promise<Buffer> {
  if (file !== STANDARD_INPUT && statSync(file).size > LIMITS.fileBytes) throw new Error(TOO_LARGE);

  // A pipe has no size to ask for.
  const stream = file === STANDARD_INPUT ? process.stdin : createReadStream(file, { highWaterMark: 1 << 20 });
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of stream as AsyncIterable<Buffer>) {
    size += chunk.length;
    if (size > LIMITS.fileBytes) throw new Error(TOO_LARGE);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks, size);
}
