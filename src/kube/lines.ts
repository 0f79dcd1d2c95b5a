import { ResponseTooLargeError } from "./errors.ts";

const NEWLINE = 0x0a;

/**
 * Splits a watch's body into lines. Each line is decoded only when complete, because a chunk can end in the middle of a
 * UTF-8 character. An unfinished last line is dropped, since the next watch sends that event again.
 */
export async function* lines(chunks: AsyncIterable<Buffer>, maxBytes: number): AsyncIterable<string> {
  let pieces: Buffer[] = [];
  let size = 0;
  for await (const chunk of chunks) {
    for (let start = 0; start < chunk.length;) {
      const newline = chunk.indexOf(NEWLINE, start);
      const end = newline < 0 ? chunk.length : newline;
      pieces.push(chunk.subarray(start, end));
      size += end - start;
      if (size > maxBytes) throw new ResponseTooLargeError(`A line of the watch is over ${maxBytes} bytes`);
      if (newline < 0) break;

      if (size > 0) yield Buffer.concat(pieces, size).toString();
      pieces = [];
      size = 0;
      start = end + 1;
    }
  }
}
