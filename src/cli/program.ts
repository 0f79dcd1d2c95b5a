/**
 * Defines the subcommands and their flags. A subcommand's code is imported only when it runs, which keeps `--help`
 * quick.
 */
import path from "node:path";
import { Argument, Command, CommanderError, InvalidArgumentError, Option } from "commander";
import { NAMED_DRAINERS, PROGRAM } from "../api/names.ts";
import { PROGRAM_VERSION } from "../api/version.ts";
import type { KubeconfigOptions } from "../kube/kubeconfig.ts";
import { append, clusterOptions } from "./cluster-flags.ts";
import { forCommander } from "./command-line.ts";
import { complete, SCRIPTS } from "./completion.ts";
import { EXIT, UsageError } from "./errors.ts";
import type { ExplainFlags } from "./explain.ts";
import type { HoldsFlags } from "./holds.ts";
import { parseSelector } from "./holds/node-selector.ts";
import type { Format } from "./output/show.ts";
import type { ReportFlags } from "./report.ts";
import { parseNamespace, runOptions, type RunFlags } from "./run-flags.ts";

export function buildProgram(name: string = PROGRAM): Command {
  const examples = (...pairs: [purpose: string, command: string][]): string =>
    `\nExamples:\n${pairs.map(([purpose, line]) => `  # ${purpose}\n  ${line.replace("$0", name)}`).join("\n\n")}`;

  const program = new Command(name)
    .description("Shows who keeps nodes from leaving, and mirrors Events about Nodes onto tenants' objects.")
    .version(PROGRAM_VERSION)
    .addHelpText("after", "\nA command's flags, such as --context or -n, may also come before it.")
    .addHelpText(
      "after",
      examples(
        ["See which pods and PDBs block the removal of nodes, before installing anything", "$0 holds -A"],
        ["See who keeps half-empty nodes running", "$0 holds --consolidation"],
        ["See what would be mirrored in your cluster, before installing anything", "$0 explain"],
      ),
    )
    .exitOverride();
  const command = (usage: string, description: string, options: Option[]): Command =>
    options.reduce((it, option) => it.addOption(option), program.command(usage).description(description));

  command("holds", "show which pods and PDBs hold a node (block its removal), why, and how to fix it; writes nothing", [
    ...namespaceOptions(
      "the namespace (default: the context's, or all namespaces with -f or a flag about nodes)",
      "rank all namespaces by the nodes that they hold or delay",
    ),
    new Option("--by <what>", "how to group; node lists every node that is due for removal, and what it waits for")
      .choices(["namespace", "node"])
      .default("namespace"),
    new Option("--all-nodes", "also check nodes that are not due for removal, for example before an upgrade"),
    new Option("--consolidation", "also show who keeps underused nodes from being removed, and the idle cores"),
    new Option(
      "--drainer <name>",
      "apply this tool's rules to nodes that are cordoned or, with --all-nodes or --consolidation, not due",
    ).choices(NAMED_DRAINERS),
    new Option("-l, --selector <selector>", "only the nodes that have these labels").argParser(parseSelector),
    new Option("--node <name>", "only this node; may be repeated").argParser(append),
    filenameOption("read saved objects from a file or folder instead of a cluster; - for standard input"),
    new Option("--at <time>", "use this as the current time, such as when the file was saved").argParser(parseInstant),
    new Option("-L, --label-columns <key>", "show this label of each namespace").argParser(
      (keys: string, earlier?: string[]) => [...(earlier ?? []), ...keys.split(",")],
    ),
    new Option("--exit-code", "exit with 3 if any node is held, or else with 1 if something could not be judged"),
    outputOption(),
    ...clusterOptions(),
  ])
    .addHelpText(
      "after",
      examples(
        ["Why are my nodes still here?", "$0 holds --by node"],
        ["Which teams hold them?", "$0 holds -A"],
        ["Who keeps idle nodes?", "$0 holds --consolidation -L team"],
        ["Would an upgrade get stuck?", "$0 holds --all-nodes --exit-code"],
        ["A saved cluster", "kubectl get nodes,nodeclaims,nodepools,pods,pdb -A -o json | $0 holds -f -"],
      ),
    )
    .action(async (flags: HoldsFlags) => {
      process.exitCode = await (await import("./holds.ts")).holds(flags);
    });

  command(
    "explain",
    "show which Events would be mirrored onto which objects, and why others would not; writes nothing",
    [
      ...namespaceOptions(
        "show only what concerns this namespace (default: all)",
        "show every namespace, which is the default",
      ),
      filenameOption("a file or folder of saved Events or logs to read instead of a cluster; - for standard input"),
      new Option(
        "--policy <file>",
        "a file or folder of policies to use instead of the cluster's or the default",
      ).argParser(append),
      outputOption(),
      ...clusterOptions(),
    ],
  )
    .addHelpText(
      "after",
      examples(
        ["The current cluster, with its policies or else the default one", "$0 explain"],
        ["What one tenant would be told", "$0 explain -n shop"],
        ["Try a policy before applying it", "$0 explain --policy karpenter.yaml"],
        ["Saved Events, with no cluster", "kubectl get events -A -o json | $0 explain -f -"],
      ),
    )
    .allowExcessArguments()
    .action(async (flags: ExplainFlags, { args: [file] }: Command) => {
      if (file !== undefined) throw new UsageError(`explain takes no argument. For saved Events, give -f ${file}`);
      process.exitCode = await (await import("./explain.ts")).explain(flags);
    });

  command("validate", "check policies, with no cluster", [
    filenameOption("the same as giving the file as an argument"),
    outputOption(),
    ...ignoredClusterOptions(),
  ])
    .argument(
      "[file...]",
      "files or folders of YAML or JSON, which may contain other manifests too; - for standard input",
    )
    .addHelpText(
      "after",
      examples(
        ["Every policy in a folder", "$0 validate policies/"],
        ["The policies in an overlay", "kubectl kustomize overlays/prod | $0 validate -"],
      ),
    )
    .action(async (names: string[], { filename = [], output }: { filename?: string[]; output: Format }) => {
      const files = [...filename, ...names];
      if (files.length === 0) throw new UsageError("missing required argument 'file'");
      process.exitCode = await (await import("./validate.ts")).validate(files, output);
    });

  command("report", "list the mirrored Events in the cluster, with their object, reason and times", [
    ...namespaceOptions("the namespace (default: the context's)", "rank all namespaces by their oldest reported block"),
    outputOption(),
    ...clusterOptions(),
  ])
    .addHelpText(
      "after",
      examples(
        ["What has been said about my objects?", "$0 report -n shop"],
        ["Every tenant, for a script", "$0 report -A -o json"],
        ["A reported block may be over, or on a node that is not due for removal. To see current holds", "$0 holds -A"],
      ),
    )
    .action(async (flags: ReportFlags) => {
      process.exitCode = await (await import("./report.ts")).report(flags);
    });

  command("run", "run the operator, with JSON logs on standard output", runOptions())
    .addHelpText(
      "after",
      examples(
        ["From your own machine, logging every outcome", "$0 run --context staging --log-level debug"],
        ["As one of several replicas", "$0 run --leader-elect --qps 50"],
      ),
    )
    .action(async (flags: RunFlags) => {
      await (await import("./run.ts")).run(flags);
    });

  command("version", "print the version of this program, without contacting a cluster", [
    new Option("--client").hideHelp(),
    outputOption(),
    ...ignoredClusterOptions(),
  ]).action(({ output }: { output: Format }) => {
    const forms = { json: JSON.stringify({ version: PROGRAM_VERSION }), yaml: `version: ${PROGRAM_VERSION}` };
    console.log(output === "json" || output === "yaml" ? forms[output] : PROGRAM_VERSION);
  });

  command("completion", "print the script that completes commands and flags in a shell", ignoredClusterOptions())
    .addArgument(new Argument("<shell>", "the shell").choices(Object.keys(SCRIPTS)))
    .addHelpText(
      "after",
      examples(
        ["In ~/.bashrc", "source <($0 completion bash)"],
        ["In ~/.zshrc, after compinit", "source <($0 completion zsh)"],
        ["In ~/.config/fish/config.fish", "$0 completion fish | source"],
      ) + `\n\n"kubectl ${PROGRAM}" needs only kubectl's own completion.`,
    )
    .action((shell: keyof typeof SCRIPTS) => {
      console.log(SCRIPTS[shell]);
    });

  clusterOptions()
    .reduce((it, option) => it.addOption(option), program.command("update-crd <json>", { hidden: true }))
    .action(async (json: string, flags: KubeconfigOptions) => {
      await (await import("./update-crd.ts")).updateCrd(json, flags);
    });

  return program;
}

export async function main([, file = "", ...args]: readonly string[]): Promise<number> {
  // kubectl runs a plugin as kubectl-NAME, and asks kubectl_complete-NAME to complete its arguments.
  const calledAs = path.basename(file);
  const program = buildProgram(calledAs.startsWith("kubectl-") ? `kubectl ${PROGRAM}` : PROGRAM);
  const words = calledAs.startsWith("kubectl_complete-") ? ["__complete", ...args] : args;
  try {
    if (words[0] === "__complete") console.log((await complete(program, words.slice(1))).join("\n"));
    else await program.parseAsync(forCommander(program, words), { from: "user" });
    return Number(process.exitCode ?? EXIT.done);
  } catch (error) {
    // Commander has printed its own message, or the help that was asked for.
    if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.done : EXIT.usage;
    if (!(error instanceof Error)) throw error;
    (await import("./output/terminal.ts")).warn("error", error.message);
    return error instanceof UsageError || error.name === "KubeconfigError" ? EXIT.usage : EXIT.failed;
  }
}

function namespaceOptions(helpForOne: string, helpForAll: string): Option[] {
  return [
    new Option("-n, --namespace <name>", helpForOne).argParser(parseNamespace),
    new Option("-A, --all-namespaces", helpForAll).conflicts("namespace"),
  ];
}

function filenameOption(help: string): Option {
  return new Option("-f, --filename <file>", help).argParser(append);
}

function outputOption(): Option {
  const formats: Format[] = ["table", "wide", "json", "yaml"];
  return new Option("-o, --output <format>", "how to print").choices(formats).default("table");
}

/**
 * Hidden flags for subcommands that need no cluster, so that an alias such as `event-mirror --context prod` still
 * works.
 */
function ignoredClusterOptions(): Option[] {
  return [new Option("-n, --namespace <name>"), ...clusterOptions()].map((option) => option.hideHelp());
}

function parseInstant(text: string): number {
  const ms = /^\d{4}-\d\d-\d\dT[\d:.]+(Z|[-+]\d\d:\d\d)$/i.test(text) ? Date.parse(text) : NaN;
  if (Number.isNaN(ms)) throw new InvalidArgumentError("Give a time with its zone, such as 2026-03-01T12:00:00Z.");
  return ms;
}
