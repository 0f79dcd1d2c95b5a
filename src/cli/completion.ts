/**
 * Shell completion, in the Cobra protocol that kubectl uses with plugins: one candidate on each line, then a directive.
 */
import type { Argument, Command, Option } from "commander";
import { readCommandLine } from "./command-line.ts";

/** Cobra's directives: whether the shell should offer file names. */
const [FILES, NO_FILES] = [":0", ":4"];
const NAMED = ["namespace", "context", "cluster", "user"] as const;

/** The last word is the one to complete, and may be empty. */
export async function complete(program: Command, words: readonly string[]): Promise<string[]> {
  const help = program.createHelp();
  const typed = words.at(-1) ?? "";
  // For `--output=j`, the shell puts the flag back before each candidate.
  const [, flag, partial = typed] = /^(-[^=]+)=(.*)$/s.exec(typed) ?? [];
  const { name, rest, awaiting } = readCommandLine(program, [...words.slice(0, -1), ...(flag ? [flag] : [])]);
  const command = program.commands.find((it) => it.name() === name);

  const offer = (candidates: readonly string[]): string[] => [
    ...candidates.filter((candidate) => candidate.startsWith(partial)),
    NO_FILES,
  ];
  const valuesOf = (taker: Option | Argument | undefined, placeholder = ""): string[] =>
    placeholder.includes("file") ? [FILES] : offer(taker?.argChoices ?? []);

  const kind = NAMED.find((it) => it === awaiting?.name());
  if (kind) return offer(await (await import("./completion-names.ts")).namesFor(kind, rest.slice(0, -1)));
  if (awaiting)
    return valuesOf(command?.options.find(({ long }) => long === awaiting.long) ?? awaiting, awaiting.flags);
  if (flag) return offer([]);
  if (typed.startsWith("-")) {
    const options = (command ? [command] : [program, ...program.commands]).flatMap((it) => help.visibleOptions(it));
    const flags = options.flatMap(({ long, short, description }) =>
      [long, short].flatMap((it): [string, string][] => (it ? [[it, description]] : [])),
    );
    return offer(Array.from(new Map(flags), (pair) => pair.join("\t")));
  }
  if (name === undefined || name === "help") {
    return offer(help.visibleCommands(program).map((it) => `${it.name()}\t${it.description()}`));
  }
  const [argument] = command?.registeredArguments ?? [];
  return valuesOf(argument, argument?.name());
}

/** The completion script for each shell. It calls `event-mirror __complete`, so it needs no update after an upgrade. */
export const SCRIPTS = {
  bash: `_event_mirror() {
  local line=\${COMP_LINE:0:COMP_POINT} words candidate
  # COMP_WORDS is split at = and : too.
  read -ra words <<<"$line"
  [[ $line == *[[:space:]] ]] && words+=("")
  # Bash replaces only the text after the last = or :, and an EKS context's name has several colons.
  local value=\${words[\${#words[@]}-1]#-*=}
  local kept=\${value%"$2"}
  COMPREPLY=()
  while IFS=$'\\t' read -r candidate _; do
    case $candidate in
      ${FILES}) ;;
      ${NO_FILES}) compopt +o default 2>/dev/null ;;
      *) COMPREPLY+=("\${candidate#"$kept"}") ;;
    esac
  done < <("\${1/#\\~/$HOME}" __complete "\${words[@]:1}" </dev/null 2>/dev/null)
}
complete -o default -F _event_mirror event-mirror`,

  zsh: `#compdef event-mirror
_event-mirror() {
  local -a lines candidates
  lines=("\${(@f)$(\${~words[1]} __complete "\${(@Q)words[2,CURRENT]}" </dev/null 2>/dev/null)}")
  compset -P 1 '-*='
  if [[ $lines[-1] == ${FILES} ]]; then
    _files
  else
    candidates=("\${(@)\${(@)lines[1,-2]//:/\\\\:}/$'\\t'/:}")
    _describe event-mirror candidates
  fi
}
# When zsh autoloads this file from fpath, it must also run the first completion.
if [[ $funcstack[1] == _event-mirror ]]; then _event-mirror; else compdef _event-mirror event-mirror; fi`,

  fish: `function __event_mirror_complete
    set -l words (commandline -opc)
    set -l typed (commandline -ct)
    set -l flag (string match -r -- '^-[^=]+=' "$typed")
    set -l lines ($words[1] __complete $words[2..] "$typed" </dev/null 2>/dev/null)
    if test "$lines[-1]" = ${FILES}
        set lines (__fish_complete_path (string replace -r -- '^-[^=]+=' '' "$typed"))
    else
        set -e lines[-1]
    end
    string join \\n -- "$flag"$lines
end
complete -c event-mirror -f -a '(__event_mirror_complete)'`,
};
