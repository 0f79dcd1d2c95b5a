import { number, warn } from "../output/terminal.ts";

export type Severity = "error" | "warning" | "note";

const SHOWN = 50;

/**
 * Collects problems with the input files and prints them last, so that one bad item neither stops the run nor scrolls
 * away.
 */
export class Faults {
  readonly #counts = { error: 0, warning: 0, note: 0 };
  readonly #shown: { severity: Severity; text: string }[] = [];

  get errors(): number {
    return this.#counts.error;
  }

  /** `describe` is called only for faults that will be printed, as finding a line number means scanning the text. */
  add(severity: Severity, describe: () => string): void {
    if (++this.#counts[severity] <= SHOWN) this.#shown.push({ severity, text: describe() });
  }

  print(): void {
    for (const { severity, text } of this.#shown) warn(severity, text);
    for (const severity of ["note", "warning", "error"] as const) {
      if (this.#counts[severity] > SHOWN) warn(severity, `and ${number(this.#counts[severity] - SHOWN)} more`);
    }
  }
}
