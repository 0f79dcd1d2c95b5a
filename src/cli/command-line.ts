/** Reads a command line as kubectl does, where commander would not: flags before the command, and `-o=json`. */
import type { Command, Option } from "commander";

export interface CommandLine {
  /** The first word that is neither a flag nor a flag's value. */
  name?: string;
  /** The others in their order, spelt as commander takes them. */
  rest: string[];
  /** The flag that ends the line, if it still needs a value. */
  awaiting?: Option;
  /** The first flag before `name` that no command has. Then `name` may be its value. */
  unknown?: string;
}

/** `-An=shop` has a switch, a flag and a value. */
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
      // Before the command it is a wrapper's, as in `npx event-mirror -- holds -A`, and ends nothing.
      if (line.name !== undefined) return { ...line, rest: [...line.rest, ...words.slice(at)] };
    } else if (option?.required) {
      line.rest.push(...before, flag, ...(value === undefined ? [] : [value]));
      if (value === undefined) line.awaiting = option;
    } else if (option?.isBoolean() && (value === "true" || value === "false")) {
      line.rest.push(...before, ...(value === "true" ? [flag] : []));
    } else if (option?.optional && value === undefined && line.name === undefined) {
      // Once it follows the command, it would take the command's argument for its value.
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

/** The command comes first, and has every flag to itself. */
export function forCommander(program: Command, words: readonly string[]): string[] {
  const { name, rest, unknown } = readCommandLine(program, words);
  if (name === "help") return words.slice(words.indexOf(name));
  const commands = program.commands.map((command) => command.name());
  if (unknown && !commands.includes(name ?? "") && !rest.some((word) => PROGRAM_FLAG.test(word))) {
    // Commander refuses the flag, and suggests one of the command's.
    return [...words.filter((word) => commands.includes(word)).slice(0, 1), unknown];
  }
  if (name !== undefined) return [name, ...rest];
  // To say that `--context` is unknown would be wrong. What is missing is a command, and the help lists them.
  return rest.filter((word) => PROGRAM_FLAG.test(word));
}
