/** Validates a policy's spec and compiles its patterns, expression and kinds, or returns what is wrong with it. */
import { durationMs } from "../api/duration.ts";
import { BUILT_IN, findSpelled, parseSpelling, type Resource } from "../api/kinds.ts";
import { DEFAULT_UNDERUTILIZED_AFTER, PLACEHOLDER, specSchema, type PolicySpec } from "../api/policy-schema.ts";
import type { MirrorPolicy, Policy, Problem, SourceKind, TargetKind } from "../api/policy.ts";
import { compileExpression, InvalidExpressionError } from "../message/expression.ts";
import { compilePattern, InvalidPatternError } from "../message/pattern.ts";
import { genericReader } from "../message/presets/generic.ts";

export type Checked<T> = { ok: true; value: T } | { ok: false; problems: Problem[] };

export function parseSpec(spec: unknown): Checked<PolicySpec> {
  const parsed = specSchema.safeParse(spec ?? {});
  if (parsed.success) return { ok: true, value: parsed.data };
  return {
    ok: false,
    problems: parsed.error.issues.map(({ path, message }) => ({ path: ["spec", ...path], message })),
  };
}

/** `resources` are the kinds that the cluster serves. They must include any that the policy names. */
export function compilePolicy(
  name: string,
  spec: PolicySpec,
  resources: readonly Resource[] = BUILT_IN,
): Checked<Policy> {
  const kinds = spec.target.kinds.map((spelling) => resolveKind(spelling, resources));
  const [maxAgeMs, minIntervalMs] = [durationMs(spec.source.maxAge), durationMs(spec.mirror.minInterval)];
  const common = { name, spec, kinds, maxAgeMs, minIntervalMs };
  if (spec.holds) {
    const holds = {
      ...spec.holds,
      afterMs: durationMs(spec.holds.after),
      underutilizedAfterMs: durationMs(spec.holds.underutilizedAfter ?? DEFAULT_UNDERUTILIZED_AFTER),
      expiringWithinMs: durationMs(spec.holds.expiringWithin),
      remindEveryMs: Math.max(durationMs(spec.holds.remindEvery), 1000),
    };
    return { ok: true, value: { ...common, type: "hold", holds } };
  }

  const problems: Problem[] = [];
  let when: MirrorPolicy["when"];
  try {
    if (spec.source.when !== undefined) when = compileExpression(spec.source.when);
  } catch (error) {
    if (!(error instanceof InvalidExpressionError)) throw error;
    problems.push({ path: ["spec", "source", "when"], message: error.message });
  }

  const patterns = spec.find.patterns.flatMap((pattern, at) => {
    const { kind, group } = resolveKind(pattern.kind, resources);
    try {
      return [compilePattern(pattern.regex, kind, group)];
    } catch (error) {
      if (!(error instanceof InvalidPatternError)) throw error;
      problems.push({ path: ["spec", "find", "patterns", at, "regex"], message: error.message });
      return [];
    }
  });
  if (problems.length > 0) return { ok: false, problems };

  const { related, presets } = spec.find;
  return {
    ok: true,
    value: {
      ...common,
      type: "mirror",
      sourceKinds: spec.source.kinds.map((spelling) => resolveSourceKind(spelling, resources)),
      when,
      finders: JSON.stringify([related, presets, spec.find.patterns, kinds]),
      patterns,
      readGeneric: genericReader(kinds),
      showsMessage: [...spec.mirror.message.matchAll(PLACEHOLDER)].some(([, field]) => field === "message"),
      repeatEveryMs: durationMs(spec.mirror.repeatEvery ?? "0"),
    },
  };
}

function resolveKind(spelling: string, resources: readonly Resource[]): TargetKind {
  const resource = findSpelled(resources, spelling);
  if (resource?.namespaced) return { spelling, kind: resource.kind, group: resource.group, resource };
  const { word, group } = parseSpelling(spelling);
  return { spelling, kind: word, group };
}

function resolveSourceKind(spelling: string, resources: readonly Resource[]): SourceKind {
  return { ...parseSpelling(spelling.toLowerCase()), kind: findSpelled(resources, spelling)?.kind };
}

export function targetSpellingsIn(spec: PolicySpec): string[] {
  return [...spec.target.kinds, ...spec.find.patterns.map(({ kind }) => kind)];
}

/** Every kind that the spec names, as the user wrote it. */
export function spellingsIn(spec: PolicySpec): string[] {
  return [...targetSpellingsIn(spec), ...spec.source.kinds];
}
