/** Tables and paragraphs that fit the screen. All text is made printable here, so no caller can forget to. */
import { printable } from "../../message/text.ts";
import type { Screen, Style } from "./terminal.ts";

export interface Column<Row> {
  heading: string;
  text: (row: Row) => string;
  style?: (row: Row) => Style | undefined;
}

const GAP = "  ";
const INDENT = "    ";
/** With less room than this, the last column goes on lines of its own. */
const MIN_PROSE_WIDTH = 40;
/** Room for any real name and any real mirror. Anyone can write an Event with more. */
const MAX_CELL_LENGTH = 400;
const MAX_PROSE_LENGTH = 2048;

const ASCII = /^[ -~]*$/;
const ZERO_WIDTH = /[\p{Mn}\p{Me}\p{Cf}]/u;
const DOUBLE_WIDTH =
  /[\p{Emoji_Presentation}\u1100-\u115f\u2e80-\ua4cf\uac00-\ud7a3\uf900-\ufaff\ufe30-\ufe6f\uff00-\uff60\u{20000}-\u{3fffd}]/u;

/** The last column is prose, and is wrapped. The others are shortened only when they alone are too wide. */
export function* table<Row>(columns: readonly Column<Row>[], rows: readonly Row[], screen: Screen): Iterable<string> {
  const fixed = columns.slice(0, -1);
  const prose = columns.at(-1);
  if (!prose) return;
  const cellOf = (column: Column<Row>, row: Row): string => clean(column.text(row), MAX_CELL_LENGTH) || "-";

  const widths = fixed.map((column) =>
    rows.reduce((widest, row) => Math.max(widest, widthOf(cellOf(column, row))), column.heading.length),
  );
  const used = (): number => widths.reduce((sum, width) => sum + width + GAP.length, 0);
  const beside = screen.width - used() >= Math.min(MIN_PROSE_WIDTH, widestOf(prose, rows));
  while (used() - GAP.length > screen.width && Math.max(...widths) > 1) {
    const widest = Math.max(...widths);
    widths[widths.indexOf(widest)] = widest - 1;
  }

  const margin = beside ? " ".repeat(used()) : INDENT;
  const lay = (cells: string[], text: string, styleAt: (at: number) => Style | undefined): string[] => {
    const padded = widths.map((width, at) => {
      const cell = shortened(cells[at] ?? "", width);
      return screen.paint(styleAt(at), cell) + " ".repeat(width - widthOf(cell)) + GAP;
    });
    const lines = wrap(text, screen.width - margin.length).map((line) => screen.paint(styleAt(fixed.length), line));
    const first = padded.join("") + (beside ? (lines.shift() ?? "") : "");
    return [first.trimEnd(), ...lines.map((line) => margin + line)];
  };

  const headings = fixed.map(({ heading }) => heading);
  yield* lay(headings, beside ? prose.heading : "", () => "bold");
  for (const row of rows) {
    const cells = fixed.map((column) => cellOf(column, row));
    yield* lay(cells, clean(prose.text(row), MAX_PROSE_LENGTH), (at) => columns[at]?.style?.(row));
  }
}

export function paragraph(text: string, screen: Screen, style?: Style): string[] {
  return wrap(clean(text, MAX_PROSE_LENGTH), screen.width).map((line) => screen.paint(style, line));
}

function widestOf<Row>({ heading, text }: Column<Row>, rows: readonly Row[]): number {
  return rows.reduce((widest, row) => Math.max(widest, text(row).length), heading.length);
}

function clean(text: string, maxLength: number): string {
  return text.length > maxLength ? `${printable(text.slice(0, maxLength))}…` : printable(text);
}

function wrap(text: string, width: number): string[] {
  const lines: string[] = [];
  for (let rest = text; rest !== "";) {
    let line = leading(rest, Math.max(width, 2));
    if (line !== rest && rest[line.length] !== " " && line.includes(" ")) line = line.slice(0, line.lastIndexOf(" "));
    lines.push(line);
    rest = rest.slice(line.length).trimStart();
  }
  return lines;
}

/** Cuts from the middle, since the names of sibling pods differ only at the end. */
function shortened(text: string, width: number): string {
  if (widthOf(text) <= width) return text;
  const reversed = (part: string): string => Array.from(part).reverse().join("");
  const head = leading(text, Math.floor((width - 1) / 2));
  return `${head}…${reversed(leading(reversed(text), width - 1 - widthOf(head)))}`;
}

/** As much of the text as fits. */
function leading(text: string, width: number): string {
  if (ASCII.test(text)) return text.slice(0, width);
  let [length, room] = [0, width];
  for (const character of text) {
    if ((room -= widthOf(character)) < 0) break;
    length += character.length;
  }
  return text.slice(0, length);
}

function widthOf(text: string): number {
  if (ASCII.test(text)) return text.length;
  let width = 0;
  for (const character of text) width += ZERO_WIDTH.test(character) ? 0 : DOUBLE_WIDTH.test(character) ? 2 : 1;
  return width;
}
