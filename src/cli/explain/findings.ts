/** Collects the results of `explain`, from which both the tables and the JSON are rendered. */
import { getOrCompute } from "../../api/collections.ts";
import type { MirrorPolicy } from "../../api/policy.ts";
import type { Source } from "../../api/source.ts";
import { excludedBy } from "../../mirror/admit.ts";
import { Analysis } from "../../mirror/analysis.ts";
import { stateOf } from "../../mirror/merge.ts";
import type { Notice, Skip } from "../../mirror/notice.ts";

/** A notice is a mirror that would be written, and a skip is one that would not. */
export type Finding = Notice | Skip;

/** The Events that one field of one policy excludes, and that no other policy admits. */
export interface Exclusion {
  policy: string;
  field: string;
  /** The number of excluded Events for each value of the field. */
  values: Map<string, number>;
}

const VALUE_OF: Partial<Record<string, (source: Source) => string>> = {
  "source.namespaces": ({ namespace }) => namespace,
  "source.reasons": ({ reason }) => reason,
  "source.components": ({ component, reportingComponent }) => component || reportingComponent,
  "source.types": ({ type }) => type,
  "source.kinds": ({ subject }) => subject.kind,
  "source.when": ({ reason }) => reason,
};

const UNCHECKED_SHOWN = 10;
/** Where Events about cluster-scoped objects are stored. */
const SHARED_NAMESPACES = ["default", "kube-system"];

export class Findings {
  /** The namespace given with -n. If it is set, nothing about other namespaces is kept. */
  readonly namespace?: string;
  /** Caveats that are printed with the results. */
  readonly notes: string[] = [];
  /** Errors from failed API requests. If there are any, the results are incomplete. */
  readonly failures = new Set<string>();
  /** How many namespaces of sources we could list, and how many RBAC kept from us. */
  readonly lists = { allowed: 0, forbidden: 0 };
  /** The number of Events that event-mirror itself wrote. */
  ours = 0;
  /** Words that precede a `/` in a message, and that we could not check against the cluster's namespaces. */
  readonly #unchecked = new Set<string>();
  /** The sources whose names are hidden under -n, because they may reveal another tenant's objects. */
  readonly #foreign = new Set<string>();
  readonly #reasons = new Map<string, string>();
  readonly #findings = new Map<string, Finding>();
  readonly #exclusions = new Map<string, Exclusion>();

  constructor(namespace?: string) {
    this.namespace = namespace;
    if (!namespace) return;
    this.notes.push(
      `This is about objects in ${namespace} only. Without -n, you also see the Events that gave no target, and why.`,
    );
  }

  get events(): number {
    return this.#reasons.size;
  }

  get all(): Finding[] {
    return [...this.#findings.values()];
  }

  get exclusions(): Exclusion[] {
    return [...this.#exclusions.values()];
  }

  /** Guesses whether a word that cannot be checked is a namespace. Under -n the guess is yes, so that nothing leaks. */
  assumeNamespace(word: string): boolean {
    if (word !== this.namespace) this.#unchecked.add(word);
    return Boolean(this.namespace);
  }

  /** Adds a note about the guesses that `assumeNamespace` made. `because` is the start of the note's first sentence. */
  noteUnchecked(because: string): void {
    const words = [...this.#unchecked].sort();
    if (words.length === 0) return;
    if (this.namespace) {
      this.notes.push(`${because}, so any a/b was taken for another tenant's object. The operator may mirror more.`);
      return;
    }
    const others = words.length > UNCHECKED_SHOWN ? ` and ${words.length - UNCHECKED_SHOWN} more` : "";
    this.notes.push(
      `${because}, so it could not be checked whether these are namespaces: ${words.slice(0, UNCHECKED_SHOWN).join(", ")}${others}. ` +
        "Where one is, the operator keeps its a/b from other tenants, and mirrors less than is shown here.",
    );
  }

  reasonOf({ source }: Finding): string {
    return this.#reasons.get(idOf(source)) ?? "";
  }

  /** Counts an Event, and returns whether any policy admits it. Several versions of one Event count once. */
  count(source: Source, policies: readonly MirrorPolicy[], analysis: Analysis = new Analysis(source)): boolean {
    const isAdmitted = policies.some((policy) => !keptOutBy(source, policy, analysis));
    const homes = [source.subject.namespace, SHARED_NAMESPACES.includes(source.namespace) ? "" : source.namespace];
    // Most emitters name an Event `<subject>.<hex time>`. Any other name could mention another tenant, so it is hidden.
    const mayNameAnother =
      this.hides(source.namespace) && source.name.replace(/\.[\da-f]+$/, "") !== source.subject.name;
    if (mayNameAnother || homes.some((home) => home && this.hides(home))) this.#foreign.add(idOf(source));
    if (this.#reasons.has(idOf(source))) return isAdmitted;
    this.#reasons.set(idOf(source), source.reason);
    if (this.namespace) return isAdmitted;
    if (source.ours) this.ours++;
    if (source.ours || isAdmitted) return isAdmitted;

    for (const policy of policies) {
      const field = keptOutBy(source, policy, analysis) ?? "";
      const key = `${policy.name} ${field}`;
      const exclusion = getOrCompute(this.#exclusions, key, () => ({ policy: policy.name, field, values: new Map() }));
      tally(exclusion.values, VALUE_OF[field]?.(source) ?? "");
    }
    return false;
  }

  hides(namespace: string | undefined): boolean {
    return this.namespace !== undefined && namespace !== this.namespace;
  }

  /**
   * Whether a finding belongs in the output. A failed lookup with no target is always shown, since it could concern
   * anyone.
   */
  concerns(finding: Finding): boolean {
    if (!this.namespace) return true;
    if (finding.target) return finding.target.namespace === this.namespace;
    return finding.action === "skip" && ["Deferred", "Forbidden"].includes(finding.outcome);
  }

  add(finding: Finding): void {
    if (!this.concerns(finding)) return;
    const { source, policy, target } = finding;
    const result = finding.action === "skip" ? [finding.outcome, finding.why] : [stateOf(finding).message];
    const key = [idOf(source), policy.name, target?.kind, target?.namespace, target?.name, ...result].join("\n");
    this.#findings.set(
      key,
      this.#foreign.has(idOf(source)) ? { ...finding, source: { namespace: "", name: "" } } : finding,
    );
  }
}

export function tally(counts: Map<string, number>, value: string): void {
  counts.set(value, (counts.get(value) ?? 0) + 1);
}

function keptOutBy(source: Source, policy: MirrorPolicy, analysis: Analysis): string | undefined {
  return excludedBy(source, policy) ?? (analysis.passesWhen(policy) ? undefined : "source.when");
}

function idOf({ namespace, name }: Finding["source"]): string {
  return `${namespace}/${name}`;
}
