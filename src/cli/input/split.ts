/**
 * Splits a file between the parsers. JSON that starts a line is streamed, and any other text is read as YAML or a log.
 */
import { LIMITS } from "../../api/limits.ts";
import { JsonReader } from "./json.ts";
import { BLOCK_END, newlinesIn, type Piece } from "./piece.ts";
import { TOO_MUCH_TEXT } from "./text.ts";
import { podLogPieces, yamlOrLogPieces } from "./yaml-or-log.ts";
import { yamlPieces } from "./yaml.ts";

/** A block that is longer than this is passed on in several parts. */
const MAX_BLOCK_LENGTH = 32 * 1024;
/** The start of JSON. It does not match YAML's flow style, or a log prefix such as `[INFO]`. */
const JSON_START = /^\s*(?:(?:\[\s*)?\{\s*(?:["}]|$)|\[\s*(?:["\]]|$))/;
const YAML_MARKER = /^(?:---|\.\.\.)(?=\s|$)/;
/** The markers around a pod's log in the output of `kubectl cluster-info dump`. */
const [LOG_START, LOG_END] = ["==== START logs", "==== END logs"];

export async function* piecesOf(chunks: AsyncIterable<string>, isForKubectl = false): AsyncIterable<Piece> {
  let [line, isNewLine, isPodLog] = [1, true, false];
  let [text, textLine] = ["", line];
  let json: JsonReader | undefined;

  function endText(): Iterable<Piece> {
    const read = isPodLog ? podLogPieces : isForKubectl ? yamlPieces : yamlOrLogPieces;
    const pieces = text === "" ? [] : read(text.replace(/\r\n?/g, "\n"), textLine);
    [text, isPodLog] = ["", false];
    return pieces;
  }

  for await (const { part, endsBlock } of blocksOf(chunks)) {
    // Files that were joined with `cat` have a byte-order mark at the start of each.
    let block: string = isNewLine ? part.replace(/^\uFEFF/, "") : part;
    const isStart: boolean = isNewLine && !isPodLog && (/^[^\s\]}]/.test(block) || (!json && text === ""));
    // The JSON parser gets every block until its value closes. If the value was truncated, this block starts a new one.
    if (json && (json.isOpen || !isStart)) yield* json.write(block, endsBlock);
    else json = undefined;
    if (json?.broke === "before" && isStart) json = undefined;

    if (!json && isStart) {
      if (YAML_MARKER.test(block) || JSON_START.test(block) || block.startsWith(LOG_START)) yield* endText();
      block = block.replace(YAML_MARKER, "");
      isPodLog = block.startsWith(LOG_START);
      if (JSON_START.test(block)) yield* (json = new JsonReader(line)).write(block, endsBlock);
    }
    if (text === "") textLine = line;
    if (!json && (text += block).length > LIMITS.otherFileBytes) throw new Error(TOO_MUCH_TEXT);
    if (isPodLog && block.includes(LOG_END)) yield* endText();
    line += newlinesIn(block);
    isNewLine = block.endsWith("\n");
  }
  if (isPodLog) yield { line: textLine, flaw: "the log that starts here has no end; was it cut short?" };
  yield* json?.end() ?? endText();
}

async function* blocksOf(chunks: AsyncIterable<string>): AsyncIterable<{ part: string; endsBlock: boolean }> {
  let last = "";
  for await (const chunk of chunks) {
    const blocks = (last + chunk).split(BLOCK_END);
    last = blocks.pop() ?? "";
    for (const block of blocks) yield { part: `${block}\n`, endsBlock: true };
    if (last.length < MAX_BLOCK_LENGTH) continue;
    // Only the next chunk can tell whether a newline ends the block.
    const length = last.length - (last.endsWith("\n") ? 1 : 0);
    yield { part: last.slice(0, length), endsBlock: false };
    last = last.slice(length);
  }
  yield { part: last, endsBlock: true };
}
