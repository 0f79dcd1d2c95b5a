/**
 * Lays out tables and paragraphs to fit the terminal. Control characters are removed here, so callers need not do it.
 */
import truncate from "cli-truncate";
import widthOf from "string-width";
import wrapAnsi from "wrap-ansi";
import { printable } from "../../message/text.ts";
import type { Screen, Style } from "./terminal.ts";

export interface Column<Row> {
  heading: string;
  /** The cell's text. In the last column, each string of an array starts on a new line. */
  text: (row: Row) => string | string[];
  style?: (row: Row) => Style | undefined;
}

const GAP = "  ";
const INDENT = "    ";
/** With less room than this, the last column goes on lines of its own. */
const MIN_PROSE_WIDTH = 40;
/** Longer cells are truncated. Real names and mirrors fit, but anyone can create an Event with longer fields. */
const MAX_CELL_LENGTH = 400;
const MAX_PROSE_LENGTH = 2048;

/** The last column is prose, and is wrapped. The others are shortened only when they alone are too wide. */
export function* table<Row>(columns: readonly Column<Row>[], rows: readonly Row[], screen: Screen): Iterable<string> {
  const [fixed, prose] = [columns.slice(0, -1), columns.at(-1)];
  if (!prose) return;
  const cellOf = (column: Column<Row>, row: Row): string =>
    clean([column.text(row)].flat().join(" "), MAX_CELL_LENGTH) || "-";
  const widestOf = (column: Column<Row>): number =>
    rows.reduce((widest, row) => Math.max(widest, widthOf(cellOf(column, row))), column.heading.length);

  const widths = fixed.map(widestOf);
  const used = (): number => widths.reduce((sum, width) => sum + width + GAP.length, 0);
  const room = screen.width - used();
  const beside = room >= MIN_PROSE_WIDTH || room >= widestOf(prose);
  while (used() - GAP.length > screen.width && Math.max(...widths) > 1) {
    const widest = Math.max(...widths);
    widths[widths.indexOf(widest)] = widest - 1;
  }

  const margin = beside ? " ".repeat(used()) : INDENT;
  const lay = (cells: string[], text: string | string[], styleAt: (at: number) => Style | undefined): string[] => {
    const padded = widths.map((width, at) => {
      // Truncate in the middle, because the pods of one workload differ only at the end of their names.
      const cell = truncate(cells[at] ?? "", width, { position: "middle" });
      return screen.paint(styleAt(at), cell) + " ".repeat(width - widthOf(cell)) + GAP;
    });
    const cell = { ...screen, width: screen.width - margin.length };
    const lines = [text].flat().flatMap((it) => paragraph(it, cell, styleAt(fixed.length)));
    const first = padded.join("") + (beside ? (lines.shift() ?? "") : "");
    return [first.trimEnd(), ...lines.map((line) => margin + line)];
  };

  const headings = fixed.map(({ heading }) => heading);
  yield* lay(headings, beside ? prose.heading : "", () => "bold");
  for (const row of rows) {
    const cells = fixed.map((column) => cellOf(column, row));
    yield* lay(cells, prose.text(row), (at) => columns[at]?.style?.(row));
  }
}

export function paragraph(text: string, { width, paint }: Screen, style?: Style): string[] {
  const whole = clean(text, MAX_PROSE_LENGTH);
  const wrapped = width === Infinity ? whole : wrapAnsi(whole, Math.max(width, 2), { hard: true });
  return wrapped === "" ? [] : wrapped.split("\n").map((line) => paint(style, line));
}

function clean(text: string, maxLength: number): string {
  return text.length > maxLength ? `${printable(text.slice(0, maxLength))}…` : printable(text);
}
