/**
 * Parses JSON as a stream. A List or an array is emitted one item at a time, unless its items have no `kind` and must
 * wait for the List's. The text arrives in blocks: a block is an unindented line with its continuation (see piece.ts).
 */
import {
  Tokenizer,
  TokenizerError,
  TokenParser,
  TokenType,
  type ParsedElementInfo,
  type ParsedTokenInfo,
} from "@streamparser/json";
import { LIMITS } from "../../api/limits.ts";
import { isFields, KUBERNETES_FIELD, newlinesIn, type Piece } from "./piece.ts";

const MAX_DEPTH = 1000;
const CUT_SHORT = "the JSON that starts here is not closed; was it cut short?";
const TOO_LARGE = `has one JSON value over the limit of ${LIMITS.otherFileBytes / 2 ** 20} MiB`;

/** A syntax error in the JSON. */
interface Break {
  /** The text from the end of the last piece up to the error. It starts on `line`. */
  before: string;
  line: number;
  mayBeLog: boolean;
}

export class JsonReader {
  readonly #tokenizer = new Tokenizer();
  readonly #parser = new TokenParser({ paths: ["$", "$.*", "$.items.*"], separator: "" });
  readonly #pieces: Piece[] = [];
  /** The byte offset at which each unclosed object and array starts. */
  readonly #open: number[] = [];
  /** The text that is not yet part of a piece, and where it begins and ends. */
  readonly #unread = { chunks: [] as Buffer[], line: 0, start: 0, end: 0 };
  /** The byte offsets at which the latest value (`from`) and the latest token (`to`) start. */
  #span = { from: 0, to: 0 };
  #comma?: ParsedTokenInfo;
  /**
   * The offset of the first item that has no `kind`. Such an item inherits the kind of its List, which may come after
   * the items. So it and all later items are buffered until the List ends.
   */
  #waitingFrom?: number;
  readonly #firstLine: number;
  /** A syntax error that is not reported yet, because more text is needed to tell broken JSON from a log line. */
  #break?: Break;
  /**
   * Set after a syntax error. "within" means that the error is inside this value. "before" means that this value was
   * cut short, and that the caller must parse the latest block afresh.
   */
  broke?: "before" | "within";

  constructor(line: number) {
    this.#firstLine = this.#unread.line = line;
    this.#tokenizer.onToken = this.#onToken.bind(this);
    this.#parser.onValue = this.#onValue.bind(this);
  }

  get isOpen(): boolean {
    return this.#open.length > 0 && !this.broke;
  }

  /** Consumes a block or part of one, and returns the pieces that are now complete. */
  write(text: string, endsBlock: boolean): Piece[] {
    if (this.broke && !this.#break) return [];
    const [bytes, offset] = [Buffer.from(text), this.#unread.end];
    this.#unread.chunks.push(bytes);
    this.#unread.end += bytes.length;
    if (offset - (this.#waitingFrom ?? this.#unread.start) > LIMITS.otherFileBytes) throw new Error(TOO_LARGE);
    try {
      if (!this.broke) this.#tokenizer.write(bytes);
    } catch (error) {
      const at = error instanceof TokenizerError ? this.#strayByte() : this.#span.to;
      this.broke = at === offset && /^[{[=]/.test(text) ? "before" : "within";
      const [line, before] = [this.#unread.line, this.#readTo(at)];
      this.#break = { line, before, mayBeLog: this.#mayBeLog(before) };
    }
    if (this.#break && (endsBlock || !this.#break.mayBeLog || this.broke === "before")) {
      this.#pieces.push(this.#pieceAtBreak(this.#break));
      this.#break = undefined;
    }
    return this.isOpen && this.#waitingFrom ? [] : this.#pieces.splice(0);
  }

  end(): Piece[] {
    return this.isOpen ? [...this.#pieces, { line: this.#firstLine, flaw: CUT_SHORT }] : [];
  }

  #onToken(info: ParsedTokenInfo): void {
    const { token, offset } = info;
    const closes = token === TokenType.RIGHT_BRACE || token === TokenType.RIGHT_BRACKET;
    const opens = token === TokenType.LEFT_BRACE || token === TokenType.LEFT_BRACKET;
    this.#span = { from: closes ? (this.#open.at(-1) ?? offset) : offset, to: offset };
    // Tolerate a trailing comma, which deleting the last item by hand leaves: pass a comma on only if a value follows.
    if (this.#comma && !closes) this.#parser.write(this.#comma);
    this.#comma = token === TokenType.COMMA && !this.#comma ? info : undefined;
    if (!this.#comma) this.#parser.write(info);
    if (closes) this.#open.pop();
    if (opens && this.#open.push(offset) > MAX_DEPTH) throw new Error("Nested too deeply");
  }

  #onValue({ value, key, parent, stack }: ParsedElementInfo): void {
    if (parent && !Array.isArray(parent)) return;
    this.#readTo(this.#span.from);
    const [item, list] = [parent && Number(key) + 1, stack[1]?.value as Piece["list"]];
    this.#pieces.push({ line: this.#unread.line, source: this.#readTo(this.#span.to + 1), value, item, list });
    parent?.pop();
    if (!list) this.#waitingFrom = undefined;
    else if (!list.kind && !(isFields(value) && value.kind)) this.#waitingFrom ??= this.#unread.start;
  }

  /**
   * Finds the offset of a tokenizer error. The library does not report it, so we replay the text one byte at a time.
   */
  #strayByte(): number {
    const { chunks, start } = this.#unread;
    const [bytes, tokenizer] = [Buffer.concat(chunks), new Tokenizer()];
    tokenizer.onToken = (): void => undefined;
    let at = Math.max(this.#span.to - start, 0);
    try {
      for (; at < bytes.length; at++) tokenizer.write(bytes.subarray(at, at + 1));
    } catch {
      // Expected: `at` is now the offending byte.
    }
    return start + at;
  }

  /** Whether the error could be ordinary log text: words after a complete value, or braces that are not quite JSON. */
  #mayBeLog(source: string): boolean {
    return this.#open.length === 0 || (source.startsWith("{") && !KUBERNETES_FIELD.test(source));
  }

  #pieceAtBreak({ line: start, before }: Break): Piece {
    const line = this.#unread.line;
    const source = before + this.#readTo(Infinity);
    if (this.#open.length === 0) return { line: start, value: source };
    if (this.#mayBeLog(source) && /^\{.*\}\s*$/.test(source)) return { line, source };
    const [after = ""] = source.slice(before.length).split(/[\r\n]/, 1);
    if (after === "" || this.broke === "before") return { line: this.#firstLine, flaw: CUT_SHORT };
    return { line, flaw: `is not valid JSON, so the rest of the value was not read: ${after.slice(0, 30)}` };
  }

  #readTo(offset: number): string {
    const unread = this.#unread;
    const bytes = (unread.chunks.length === 1 ? unread.chunks[0] : undefined) ?? Buffer.concat(unread.chunks);
    const length = Math.max(offset - unread.start, 0);
    const text = bytes.toString("utf8", 0, length);
    unread.chunks = [bytes.subarray(length)];
    unread.start += length;
    unread.line += newlinesIn(text);
    return text;
  }
}
