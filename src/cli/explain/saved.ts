/** `explain -f`: runs the operator's `decide` on saved Events, and stops where the operator would read the cluster. */
import type { ObjectRef, Source } from "../../api/source.ts";
import { Analysis } from "../../mirror/analysis.ts";
import { decide, type NodeSearch, type SubjectRead } from "../../mirror/decide.ts";
import { skip, type Skip } from "../../mirror/notice.ts";
import { assumedResources } from "../assumed-kinds.ts";
import { readEvents } from "../input/events.ts";
import type { Faults } from "../input/faults.ts";
import type { NamedSpec } from "../input/policies.ts";
import type { Progress } from "../output/progress.ts";
import { number } from "../output/terminal.ts";
import type { Findings } from "./findings.ts";
import { activePolicies } from "./policies.ts";

export async function explainSaved(
  files: readonly string[],
  specs: readonly NamedSpec[],
  { findings, faults, progress }: { findings: Findings; faults: Faults; progress: Progress },
): Promise<void> {
  const sources: Source[] = [];
  await readEvents(files, faults, (source) => {
    // Give each unnamed Event its own name, or they would all be counted as versions of one Event.
    sources.push(source.name ? source : { ...source, name: `(unnamed ${sources.length + 1})` });
    progress(() => `Reading Events: ${number(sources.length)}`);
  });

  const seen = kindsIn(sources);
  const policies = activePolicies(specs, (spec) => assumedResources(spec, seen), findings);
  const isNamespace = (word: string): boolean => findings.assumeNamespace(word);
  for (const [at, source] of sources.entries()) {
    const analysis = new Analysis(source);
    findings.count(source, policies, analysis);
    for (const decision of policies.flatMap((policy) => decide(source, policy, { isNamespace }, analysis))) {
      if (decision.action === "search" || decision.action === "read") findings.add(undecided(decision));
      else if (decision.action !== "ask") findings.add(decision);
    }
    progress(() => `Deciding: ${number(at + 1)} of ${number(sources.length)} Events`);
  }

  const owners = policies.some(({ spec }) => spec.target.owner !== "None") ? ", and their owners are not shown" : "";
  findings.notes.push(
    `Targets were not looked up: they may be gone, opted out or not selected${owners}. source.maxAge was ignored.`,
  );
  findings.noteUnchecked("No cluster was asked");
}

/** The finding for a source that needs a lookup, which cannot be made without a cluster. */
function undecided(lookup: NodeSearch | SubjectRead): Skip {
  const need =
    lookup.action === "read"
      ? "find.subjectRefs needs the object that the Event is about, which was"
      : `${lookup.seek === "all" ? "find.podsOnNode" : "a name without a namespace"} needs the pods on the node, which were`;
  return skip(lookup, { outcome: "Deferred", why: `${need} not looked up; run explain without -f` });
}

/** One namespaced object of each kind that the Events refer to. */
function kindsIn(sources: readonly Source[]): ObjectRef[] {
  const kinds = new Map<string, ObjectRef>();
  for (const { subject, related } of sources) {
    for (const object of [subject, related]) {
      if (object?.namespace && object.apiVersion) kinds.set(`${object.apiVersion} ${object.kind}`, object);
    }
  }
  return [...kinds.values()];
}
