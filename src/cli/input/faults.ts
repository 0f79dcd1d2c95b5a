import { number, warn } from "../output/terminal.ts";

export type Severity = "error" | "warning" | "note";

const SHOWN = 50;

/** What is wrong with the input. It is gathered and told last, so that one bad item hides nothing and is not missed. */
export class Faults {
  readonly #counts = { error: 0, warning: 0, note: 0 };
  readonly #shown: { severity: Severity; text: string }[] = [];

  get errors(): number {
    return this.#counts.error;
  }

  /** Finding a line costs a pass over the file, so only the faults that will be shown are described. */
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
