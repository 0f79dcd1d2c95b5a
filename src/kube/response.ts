import type { IncomingMessage } from "node:http";
import { StringDecoder } from "node:string_decoder";
import { gunzipSync } from "node:zlib";
import { ResponseTooLargeError } from "./errors.ts";

/** One entry of a `Warning` header. The API server uses the code 299; other codes come from HTTP caches. */
const WARNING = /(?:^|,)\s*(\d{3}) \S+ "((?:[^"\\]|\\.)*)"/g;

/** Reads the whole body. `maxBytes` applies both before and after decompression. */
export async function readBody(response: IncomingMessage, maxBytes: number): Promise<Buffer> {
  const body = await new Promise<Buffer>((resolve, reject) => {
    const chunks: Buffer[] = [];
    let size = 0;
    response.on("error", reject).on("data", (chunk: Buffer) => {
      if ((size += chunk.length) <= maxBytes) chunks.push(chunk);
      else response.destroy(new ResponseTooLargeError(`The response is over ${maxBytes >> 20} MiB`));
    });
    response.on("end", () => {
      resolve(Buffer.concat(chunks));
    });
  });
  if (response.headers["content-encoding"] !== "gzip") return body;
  try {
    return gunzipSync(body, { maxOutputLength: maxBytes });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ERR_BUFFER_TOO_LARGE") throw error;
    throw new ResponseTooLargeError(`The response is over ${maxBytes >> 20} MiB`);
  }
}

/** Splits a watch's body into lines. An unfinished last line is dropped, since the next watch sends that event again. */
export async function* lines(chunks: AsyncIterable<Buffer>, maxBytes: number): AsyncIterable<string> {
  const decoder = new StringDecoder();
  let unfinished = "";
  for await (const chunk of chunks) {
    const [first = "", ...others] = decoder.write(chunk).split("\n");
    const complete = [unfinished + first, ...others];
    unfinished = complete.pop() ?? "";
    for (const line of complete) if (line) yield line;
    if (unfinished.length > maxBytes) throw new ResponseTooLargeError(`A line of the watch is over ${maxBytes} bytes`);
  }
}

export function jsonOrText(body: Buffer): unknown {
  const text = body.toString();
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

/** The texts in a `Warning` header. Node joins repeated headers with commas, and decodes them as Latin-1. */
export function warningsIn(header: string): string[] {
  return [...Buffer.from(header, "latin1").toString().matchAll(WARNING)].flatMap(([, code, text]) =>
    code === "299" && text ? [text.replace(/\\(.)/g, "$1")] : [],
  );
}
