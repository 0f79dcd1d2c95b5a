/** Writes to standard output and standard error, with colours only on a terminal. */
import { once } from "node:events";
import { printable } from "../../message/text.ts";

const STYLES = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33 } as const;
export type Style = keyof typeof STYLES;

export interface Screen {
  /** Infinity for a pipe or a file, where nothing is wrapped. */
  width: number;
  paint: (style: Style | undefined, text: string) => string;
}

const CHUNK_LENGTH = 64 * 1024;
const MAX_WARNING_LENGTH = 2000;

export function screenOf({ isTTY, columns }: { isTTY?: boolean; columns?: number }, env = process.env): Screen {
  const coloured = isTTY && !env.NO_COLOR && env.TERM !== "dumb";
  return {
    width: isTTY && columns ? columns : Infinity,
    paint: (style, text) => (coloured && style && text ? `\x1b[${STYLES[style]}m${text}\x1b[0m` : text),
  };
}

/** Writes in chunks and respects backpressure, because the whole output can exceed the maximum length of a string. */
export async function print(lines: Iterable<string>): Promise<void> {
  let chunk = "";
  for (const line of lines) {
    chunk += `${line}\n`;
    if (chunk.length < CHUNK_LENGTH) continue;
    if (!process.stdout.write(chunk)) await once(process.stdout, "drain");
    chunk = "";
  }
  process.stdout.write(chunk);
}

/** Prints to standard error. Control characters are removed, because the text may quote a file or the API server. */
export function warn(severity: "error" | "warning" | "note", text: string): void {
  const style = ({ error: "red", warning: "yellow", note: "dim" } as const)[severity];
  const label = screenOf(process.stderr).paint(style, `${severity}:`);
  process.stderr.write(`${label} ${printable(text.slice(0, MAX_WARNING_LENGTH))}\n`);
}

export function number(value: number): string {
  return value.toLocaleString("en-US");
}

export function counted(count: number, one: string, many = `${one}s`): string {
  return `${number(count)} ${count === 1 ? one : many}`;
}
