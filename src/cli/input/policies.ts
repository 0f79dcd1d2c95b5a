/** Reads policies from files, and validates them as the API server and then the operator would. */
import * as z from "zod";
import { DNS_SUBDOMAIN, GROUP, POLICY_API_VERSION, POLICY_KIND, POLICY_PLURAL } from "../../api/names.ts";
import { specSchema, type PolicySpec } from "../../api/policy-schema.ts";
import type { Problem } from "../../api/policy.ts";
import { selectorSchema } from "../../api/selector.ts";
import { compilePolicy, parseSpec } from "../../policy/compile.ts";
import { unknownKinds } from "../../policy/readiness.ts";
import { assumedResources } from "../assumed-kinds.ts";
import { audienceProblemsOf } from "../policy-audience.ts";
import { warningsAbout } from "../policy-warnings.ts";
import type { Faults } from "./faults.ts";
import { readManifests, type Manifest } from "./manifests.ts";
import { isFields, type Fields } from "./piece.ts";
import { plainly } from "./problems.ts";
import { prune, type Schema } from "./prune.ts";

export interface NamedSpec {
  name: string;
  spec: PolicySpec;
}

export interface FiledPolicy extends NamedSpec {
  file: string;
}

/** The rest of ObjectMeta, which a policy saved from a cluster has. */
const UNCHECKED_METADATA = [
  ...["generateName", "namespace", "selfLink", "uid", "resourceVersion", "generation", "creationTimestamp"],
  ...["deletionTimestamp", "deletionGracePeriodSeconds", "ownerReferences", "finalizers", "managedFields"],
];

const envelopeSchema = z.object({
  apiVersion: z.literal(POLICY_API_VERSION, `must be ${POLICY_API_VERSION}`),
  kind: z.literal(POLICY_KIND, `must be ${POLICY_KIND}`),
  metadata: z.object({
    name: z
      .string()
      .max(63, "may not be longer than 63 characters")
      .regex(DNS_SUBDOMAIN, "must be lower-case letters, digits, - and ., and start and end with a letter or digit"),
    labels: selectorSchema.shape.matchLabels,
    annotations: z
      .record(z.string(), z.string())
      .refine((map) => Object.keys(map).every(isAnnotationKey), "every key must be a name such as example.com/owner")
      .optional(),
    ...Object.fromEntries(UNCHECKED_METADATA.map((field) => [field, z.unknown().optional()])),
  }),
});

const policySchema = z.toJSONSchema(envelopeSchema.extend({ spec: specSchema, status: z.unknown() })) as Schema;

/** Returns the valid policies in these files, and reports the invalid ones to `faults`. */
export async function readPolicies(files: readonly string[], faults: Faults): Promise<FiledPolicy[]> {
  const policies: FiledPolicy[] = [];
  const names = new Set<string>();
  const take = (manifest: Manifest): void => {
    const policy = policyIn(manifest);
    if (!policy) return;
    const message = "is also the name of an earlier policy, which this one replaces";
    if (names.has(policy.name)) manifest.complain({ path: ["metadata", "name"], message }, "warning");
    names.add(policy.name);
    policies.push({ ...policy, file: manifest.file });
  };
  const command = `kubectl get ${POLICY_PLURAL} -o yaml`;
  await readManifests(files, { noun: POLICY_KIND, command, matches, take, applied: true }, faults);
  return policies;
}

/** An object is a policy if either its group or its kind is ours, so that a typo in the other one gets reported. */
function matches({ apiVersion, kind, items }: Fields): boolean {
  const isOurGroup = typeof apiVersion === "string" && apiVersion.startsWith(GROUP) && items === undefined;
  return isOurGroup || (typeof kind === "string" && kind.toLowerCase() === POLICY_KIND.toLowerCase());
}

function isAnnotationKey(key: string): boolean {
  return selectorSchema.safeParse({ matchLabels: { [key.toLowerCase()]: "" } }).success;
}

function policyIn({ object, complain }: Manifest): NamedSpec | undefined {
  const problems: Problem[] = [];
  const pruned = prune(object, policySchema, (problem) => problems.push(problem));
  const envelope = envelopeSchema.safeParse(pruned);
  const spec = parseSpec(isFields(pruned) ? pruned.spec : undefined);
  const compiled = spec.ok ? compilePolicy("", spec.value, assumedResources(spec.value)) : spec;
  const all = [
    ...problems,
    ...(envelope.error?.issues ?? []),
    ...(compiled.ok ? audienceProblemsOf(compiled.value) : compiled.problems),
  ];
  for (const problem of all) complain(plainly(problem));
  if (!compiled.ok) return undefined;

  const policy = compiled.value;
  const unknown = unknownKinds(policy, { resources: assumedResources(policy.spec), unavailable: new Set() });
  // The operator does not look at the kinds of a suspended policy.
  for (const problem of unknown) complain(problem, policy.spec.suspend ? "warning" : "error");
  for (const problem of warningsAbout(policy, object)) complain(problem, "warning");

  const isValid = all.length === 0 && (unknown.length === 0 || policy.spec.suspend);
  return isValid && envelope.success ? { name: envelope.data.metadata.name, spec: policy.spec } : undefined;
}
