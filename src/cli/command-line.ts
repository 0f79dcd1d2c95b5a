/** Rewrites a command line so that commander accepts kubectl's forms: flags before the subcommand, and `-o=json`. */
import type { Command, Option } from "commander";

export interface CommandLine {
  /** The subcommand, which is the first word that is neither a flag nor a flag's value. */
  name?: string;
  /** The other words, in order and in the form that commander expects. */
  rest: string[];
  /** The flag that ends the line, if it still needs a value. */
  awaiting?: Option;
  /** The first unknown flag before `name`. If there is one, `name` may really be that flag's value. */
  unknown?: string;
}

/** Splits `--long=value`, or `-An=shop` into boolean flags (`A`), the last flag (`n`) and its value. */
const FLAG = /^(?:(--[^=]+)|-([A-Za-z]*)([A-Za-z]))(?:=(.*))?$/s;
const PROGRAM_FLAG = /^(-h|--help|-V|--version)$/;

export function readCommandLine(program: Command, words: readonly string[]): CommandLine {
  const options = program.commands.flatMap((command) => command.options);
  const optionOf = (flag: string): Option | undefined => options.find((it) => it.long === flag || it.short === flag);
  const line: CommandLine = { rest: [] };

  for (const [at, word] of words.entries()) {
    const [, long, switches = "", letter = "", value] = FLAG.exec(word) ?? [];
    const before = Array.from(switches, (it) => `-${it}`);
    const flag = long ?? `-${letter}`;
    // In `-ojson`, the letters are a value.
    const option = before.every((it) => optionOf(it)?.isBoolean()) ? optionOf(flag) : undefined;

    if (line.awaiting) {
      line.rest.push(word);
      line.awaiting = undefined;
    } else if (word === "--") {
      // Before the subcommand, `--` comes from a wrapper, as in `npx event-mirror -- holds -A`, and is ignored.
      if (line.name !== undefined) return { ...line, rest: [...line.rest, ...words.slice(at)] };
    } else if (option?.required) {
      line.rest.push(...before, flag, ...(value === undefined ? [] : [value]));
      if (value === undefined) line.awaiting = option;
    } else if (option?.isBoolean() && (value === "true" || value === "false")) {
      line.rest.push(...before, ...(value === "true" ? [flag] : []));
    } else if (option?.optional && value === undefined && line.name === undefined) {
      // Make the value explicit. Once moved after the subcommand, the flag would consume the subcommand's argument.
      line.rest.push(`${flag}=true`);
    } else if (line.name === undefined && !word.startsWith("-")) {
      line.name = word;
    } else {
      const isKnown = PROGRAM_FLAG.test(word) || optionOf(long ?? word.slice(0, 2));
      if (line.name === undefined && !isKnown) line.unknown ??= long ?? word;
      line.rest.push(word);
    }
  }
  return line;
}

/** Returns the words with the subcommand first and all flags after it. */
export function forCommander(program: Command, words: readonly string[]): string[] {
  const { name, rest, unknown } = readCommandLine(program, words);
  if (name === "help") return words.slice(words.indexOf(name));
  const commands = program.commands.map((command) => command.name());
  if (unknown && !commands.includes(name ?? "") && !rest.some((word) => PROGRAM_FLAG.test(word))) {
    // Pass only the unknown flag, so that commander rejects it and suggests a similar one.
    return [...words.filter((word) => commands.includes(word)).slice(0, 1), unknown];
  }
  if (name !== undefined) return [name, ...rest];
  // There is no subcommand. Drop its flags, so that commander prints the help instead of calling `--context` unknown.
  return rest.filter((word) => PROGRAM_FLAG.test(word));
}
