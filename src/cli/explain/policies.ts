/** Loads and compiles the policies that `explain` applies. */
import type { Resource } from "../../api/kinds.ts";
import { specSchema, storedPolicySchema, type PolicySpec, type StoredPolicy } from "../../api/policy-schema.ts";
import { describeProblem, type MirrorPolicy, type Problem } from "../../api/policy.ts";
import { compilePolicy, parseSpec } from "../../policy/compile.ts";
import type { Client } from "../../kube/client.ts";
import { hasCode } from "../../kube/errors.ts";
import { lostFields, specAsApplied } from "../../policy/pruning.ts";
import { NEEDS_RULE } from "../../policy/readiness.ts";
import { readyCondition } from "../../policy/status.ts";
import { MissingCrdError, policyListWatch } from "../../policy/store.ts";
import type { NamedSpec } from "../input/policies.ts";
import type { Findings } from "./findings.ts";

export function defaultPolicy(because: string, notes: string[]): NamedSpec[] {
  notes.push(`${because}, so this goes by the default policy, spec: {}. Try another with --policy.`);
  return [{ name: "default", spec: specSchema.parse({}) }];
}

export async function clusterPolicies(client: Client, { notes, namespace }: Findings): Promise<NamedSpec[]> {
  try {
    const policies: StoredPolicy[] = [];
    for await (const { items } of policyListWatch(client).list())
      policies.push(...Array.from(items, (item) => storedPolicySchema.parse(item)));
    if (policies.length === 0) return defaultPolicy("The cluster has no policy and mirrors nothing", notes);
    return policies.flatMap((stored) => {
      const [{ name }, lost] = [stored.metadata, lostFields(stored)];
      if (lost.length > 0) {
        notes.push(`Policy ${name} mirrors nothing, because the cluster's CRD dropped ${lost.join(" and ")}.`);
        return [];
      }
      // We look objects up with the user's rights. The operator's may be fewer, and its status says so.
      const status = readyCondition(stored.status ?? {})?.message ?? "";
      if (status.includes(NEEDS_RULE)) notes.push(lacksRule(name, status, namespace));
      const parsed = parseSpec(specAsApplied(stored));
      if (!parsed.ok) notes.push(invalid(name, parsed.problems, namespace));
      return parsed.ok ? [{ name, spec: parsed.value }] : [];
    });
  } catch (error) {
    if (error instanceof MissingCrdError) return defaultPolicy("event-mirror is not installed", notes);
    if (hasCode(error, 403)) return defaultPolicy("You may not list the cluster's policies", notes);
    throw error;
  }
}

/**
 * Returns the mirror policies that the operator would run, sorted by name. If two have the same name, the later one
 * wins, as with kubectl apply.
 */
export function activePolicies(
  specs: readonly NamedSpec[],
  resourcesFor: (spec: PolicySpec) => readonly Resource[],
  { notes, namespace }: Findings,
): MirrorPolicy[] {
  const byName = new Map(specs.map(({ name, spec }) => [name, spec]));
  return [...byName]
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .flatMap(([name, spec]) => {
      const compiled = compilePolicy(name, spec, resourcesFor(spec));
      if (!compiled.ok) notes.push(invalid(name, compiled.problems, namespace));
      else if (spec.suspend)
        notes.push(`Policy ${name} is suspended, and mirrors nothing until spec.suspend is false.`);
      else if (spec.holds) notes.push(`Policy ${name} reads nodes, and no Events. See event-mirror holds.`);
      else if (spec.dryRun) notes.push(`Policy ${name} writes nothing until spec.dryRun is false.`);
      else if (spec.mirror.repeatEvery)
        notes.push(`Policy ${name} writes a repeat of the same words only every ${spec.mirror.repeatEvery}.`);
      return compiled.ok && !spec.suspend && compiled.value.type === "mirror" ? [compiled.value] : [];
    });
}

/** Under -n the rule is hidden, because it may name a kind that only another tenant uses. */
function lacksRule(name: string, status: string, tenant: string | undefined): string {
  const cause = tenant
    ? "It may not read some kinds, so it can miss an opt-out. Run explain without -n to see which."
    : status;
  return `Policy ${name} may do otherwise in the operator: ${cause}`;
}

/** Under -n the details are hidden, because they may quote a pattern or expression that names another tenant. */
function invalid(name: string, problems: readonly Problem[], tenant: string | undefined): string {
  const cause = tenant ? "run explain without -n to see why" : problems.map(describeProblem).join("; ");
  return `Policy ${name} is invalid, and mirrors nothing: ${cause}.`;
}
