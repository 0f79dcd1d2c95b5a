/**
 * The EventMirrorPolicy API. The CRD in `crds/` is generated from this file, and `kubectl explain` shows its
 * descriptions.
 */
import { isDeepStrictEqual } from "node:util";
import * as z from "zod";
import { READY_REASONS } from "./conditions.ts";
import { DURATION } from "./duration.ts";
import { LIMITS } from "./limits.ts";
import { DNS_LABEL, NAMED_DRAINERS } from "./names.ts";
import { matching, stringMap, text, withRules, type Rule } from "./schema-rules.ts";
import { selectorSchema } from "./selector.ts";

const PRESETS = ["karpenter", "cluster-autoscaler", "kubectl-drain", "generic"] as const;
export type PresetName = (typeof PRESETS)[number];

/**
 * The states in which a node is due for removal. If it is in several, a hold is reported under the first that applies.
 */
export const DUE_STATES = ["Draining", "Drifted", "Cordoned", "Expiring"] as const;
/** `Underutilized` is not among the defaults, since it needs the permission to read NodePools. */
const POLICY_STATES = [...DUE_STATES, "Underutilized"] as const;
export const DEFAULT_EXPIRING_WITHIN = "24h";
export const DEFAULT_UNDERUTILIZED_AFTER = "1h";

export const PLACEHOLDER = /[{][{] *(message|reason|target[.]kind|target[.]namespace|target[.]name) *[}][}]/g;

const isDuration = matching(DURATION, "must be a duration such as 90s, 15m or 1h30m");
const isKind = matching(
  /^[A-Za-z][-A-Za-z0-9]*([.][a-z0-9][-a-z0-9]*)*$/,
  "must be a kind such as Pod or Deployment.apps",
);
const UNREADABLE_KIND = /^(secrets?|events?|ev)([.]v[0-9]+((alpha|beta)[0-9]+)?)?([.]events[.]k8s[.]io)?$/;

const kind = withRules(text(317), isKind);
const positiveDuration = withRules(text(32), isDuration, matching(/[1-9]/, "must be longer than zero"));
const eventType = z.enum(["Normal", "Warning"]);

const source = z.strictObject({
  namespaces: z
    .array(withRules(text(63), matching(DNS_LABEL, "must be a namespace's name; there is no wildcard")))
    .min(1)
    .max(64)
    .default(["default", "kube-system"])
    .describe("The namespaces to read Events from. Each costs one watch."),
  kinds: z
    .array(kind)
    .max(64)
    .default([])
    .describe(
      "The kinds that the Event may be about. An empty list means any cluster-scoped kind, " +
        "and in the namespace default any kind but Pod.",
    ),
  reasons: z
    .array(text(128).min(1))
    .max(128)
    .default([])
    .describe("The reasons to accept, exactly as written. An empty list accepts all."),
  components: z
    .array(text(253).min(1))
    .max(64)
    .default([])
    .describe("The senders to accept, by source.component or reportingComponent. An empty list accepts all."),
  types: z.array(eventType).max(2).default([]).describe("The types to accept. An empty list accepts all."),
  maxAge: positiveDuration.default("1h").describe("An Event last seen longer ago than this is not mirrored."),
  when: text(LIMITS.expressionLength)
    .min(1)
    .optional()
    .describe(
      "A CEL expression that must be true as well, such as !event.message.contains('failed'). " +
        "The variable event is the core/v1 Event, in which a missing string reads as empty. " +
        "Regular expressions are RE2, and Kubernetes' own CEL libraries are not available.",
    ),
});

const pattern = z.strictObject({
  kind: kind.default("Pod").describe("The kind of object that the pattern finds. List it in target.kinds too."),
  regex: withRules(
    text(LIMITS.patternLength),
    matching(/[(][?]P?<name>/, "must have a group called name, as in (?P<name>[a-z0-9.-]+)"),
  ).describe(
    "An RE2 expression with groups called name and namespace. Each match is one target. " +
      "If it has no namespace group, the name is looked up among the pods on the Event's node.",
  ),
});

const find = z.strictObject({
  related: z.boolean().default(true).describe("Follow the Event's related field when it names a namespaced object."),
  presets: z
    .array(z.enum(PRESETS))
    .max(16)
    .default([...PRESETS])
    .describe(
      "Built-in parsers that find objects in the Event's message. generic finds a kind followed by namespace/name, as in pod shop/api-1; " +
        "each of the others knows the messages of one tool. An empty list turns them off.",
    ),
  patterns: z
    .array(pattern)
    .max(LIMITS.patternsPerPolicy)
    .default([])
    .describe("Your own patterns for finding objects in the text."),
  podsOnNode: z
    .strictObject({
      annotations: stringMap(text(1024))
        .optional()
        .describe("Only pods that have all of these annotations, and are not terminating."),
      resources: z
        .array(text(317).min(1))
        .max(64)
        .optional()
        .describe(
          "Only pods that request one of these resources, such as nvidia.com/gpu. " +
            "A * at the end stands for any ending, as in nvidia.com/mig-*. An empty list accepts all.",
        ),
    })
    .optional()
    .describe(
      "Mirror onto every pod on the Event's node, except finished, DaemonSet and static pods. It requires source.reasons or source.when. " +
        "An Event whose text names an object is skipped, unless mirror.message leaves out {{message}}.",
    ),
  subjectRefs: z
    .array(withRules(text(253), matching(/^[-\w]+([.][-\w]+)*$/, "must be a dotted path such as spec.claimRef")))
    .max(8)
    .optional()
    .describe(
      "Fields of the object that the Event is about, such as spec.claimRef, that refer to a target. " +
        "If the object lacks a field, up to four of its controlling owners are tried. " +
        "It requires source.kinds, and permission to get those kinds and their owners.",
    ),
});

const target = z.strictObject({
  kinds: z
    .array(
      withRules(text(317), isKind, {
        cel: `!self.lowerAscii().matches(r'${UNREADABLE_KIND.source}')`,
        isValid: (spelling) => !UNREADABLE_KIND.test(spelling.toLowerCase()),
        message: "cannot be Secret, which event-mirror never reads, or Event",
      }),
    )
    .min(1)
    .max(64)
    .default(["Pod", "PodDisruptionBudget"])
    .describe("Namespaced kinds to mirror onto, written as for kubectl: Pod, Service, Deployment.apps."),
  namespaceSelector: selectorSchema.default({}).describe("Only targets whose namespace has these labels."),
  selector: selectorSchema.default({}).describe("Only targets that have these labels."),
  owner: z
    .enum(["None", "Top", "Only"])
    .default("None")
    .describe(
      "With Top, the Event is also written on the target's highest controlling owner, such as a pod's Deployment. " +
        "With Only, it is written on that owner instead of the target.",
    ),
});

const mirror = z.strictObject({
  type: eventType.optional().describe("The mirror's type, if it should differ from the source's."),
  reason: withRules(text(128), matching(/^[A-Za-z][-A-Za-z0-9_.]*$/, "must be one word, such as BlockingNode"))
    .optional()
    .describe("The mirror's reason, if it should differ from the source's."),
  message: withRules(text(1024).min(1), {
    cel: `size(self.findAll('[{][{]')) == size(self.findAll(r'${PLACEHOLDER.source}'))`,
    isValid: (template) => template.split("{{").length - 1 === (template.match(PLACEHOLDER)?.length ?? 0),
    message: "may use only {{message}}, {{reason}}, {{target.kind}}, {{target.namespace}} and {{target.name}}",
  })
    .default("{{message}}")
    .describe(
      "The mirror's text. {{message}} is the part of the source's text that concerns the target. " +
        "You can also use {{reason}}, {{target.kind}}, {{target.namespace}} and {{target.name}}.",
    ),
  minInterval: withRules(text(32), isDuration)
    .default("1m")
    .describe("After 5 quick writes, a mirror is updated at most once in this interval. 0s sets no limit."),
  repeatEvery: positiveDuration
    .optional()
    .describe(
      "A source that repeats a mirror's words updates it only once in this interval. New words are written at once. " +
        "Keep it below the API server's Event TTL, by default 1h.",
    ),
});

const holdsFields = {
  states: z
    .array(z.enum(POLICY_STATES))
    .min(1)
    .max(POLICY_STATES.length)
    .default([...DUE_STATES])
    .describe(
      "The node states in which the pods and PDBs that block a node's removal get an Event. " +
        "A node is Underutilized if its autoscaler would remove it but for them. That state needs permission to read NodePools.",
    ),
  // Never give a new field a default. After a rollback the CRD would keep adding it, and the older operator rejects it.
  allNodes: z
    .boolean()
    .optional()
    .describe(
      "If true, also check nodes that are not due for removal, and write a WouldHoldNode Event on what would block them.",
    ),
  drainer: z
    .enum(NAMED_DRAINERS)
    .optional()
    .describe(
      "Apply this tool's drain rules, instead of plain eviction, to nodes that are cordoned or not due for removal. With cluster-autoscaler, its rules also decide which nodes outside Karpenter are Underutilized.",
    ),
  nodeSelector: selectorSchema.default({}).describe("Only nodes that have these labels."),
  after: withRules(text(32), isDuration)
    .default("5m")
    .describe(
      "A pod or PDB gets its first Event once it has held a node for this long, or this long before a forced deletion.",
    ),
  expiringWithin: withRules(text(32), isDuration)
    .default(DEFAULT_EXPIRING_WITHIN)
    .describe("A node is Expiring once its NodeClaim's expireAfter is less than this away."),
  underutilizedAfter: withRules(text(32), isDuration)
    .optional()
    .describe(
      `Takes the place of after for a node that is Underutilized. If it is not set, ${DEFAULT_UNDERUTILIZED_AFTER} applies.`,
    ),
  remindEvery: positiveDuration
    .default("30m")
    .describe(
      "How often the Event of an ongoing hold is refreshed. Keep it below the API server's Event TTL, by default 1h.",
    ),
};

/**
 * In YAML, `holds:` with nothing after it is null. The API server drops a null unless the field is nullable, and that
 * would leave a policy that mirrors every Event. No CRD rule can refuse a null, so the CRD keeps it and we refuse it.
 */
const holds = z
  .strictObject(holdsFields, {
    error: ({ input }) =>
      input === null ? "has no value; write holds: {} to report holds, or remove the line to mirror Events" : undefined,
  })
  .meta({ nullable: true });

/**
 * A rule that forbids setting `field` together with `holds`. The API server applies defaults before it runs CEL rules,
 * so the rule checks that the field still equals its defaults.
 */
function unchangedWithHolds(
  field: "source" | "find",
  defaults: object,
  optional: readonly string[],
): Rule<SpecSections> {
  const equal = Object.entries(defaults).map(([key, value]) => `self.${field}.${key} == ${JSON.stringify(value)}`);
  const absent = optional.map((key) => `!has(self.${field}.${key})`);
  return {
    cel: `!has(self.holds) || (${[...equal, ...absent].join(" && ")})`.replace(
      /(self[.\w]+) == \[\]/g,
      "size($1) == 0",
    ),
    isValid: (spec) => spec.holds === undefined || isDeepStrictEqual(spec[field], defaults),
    message: `a policy with holds reads nodes and no Events, so leave ${field} out`,
  };
}

interface SpecSections {
  source: object;
  find: object;
  holds?: object;
}

export const specSchema = withRules(
  z.strictObject({
    suspend: z.boolean().default(false).describe("Stop mirroring. Mirrors already written stay until they expire."),
    dryRun: z.boolean().default(false).describe("Log and count what would be written, but write nothing."),
    source: source.prefault({}).describe("Which Events to read. An Event must match every field."),
    find: find.prefault({}).describe("How to find the objects that an Event concerns. The results are added together."),
    holds: holds
      .optional()
      .describe(
        "Write Events on the pods and PodDisruptionBudgets that hold a node, that is, block its removal. " +
          "Such a policy reads no Events, and may not set source, find, mirror.reason, mirror.type or mirror.repeatEvery.",
      ),
    target: target.prefault({}).describe("Which of the objects found get a mirror."),
    mirror: mirror.prefault({}).describe("What the mirror says, and how often it is written."),
  }),
  {
    cel: "!has(self.find) || !has(self.find.podsOnNode) || size(self.source.reasons) > 0 || has(self.source.when)",
    isValid: ({ find, source }) => !find.podsOnNode || source.reasons.length > 0 || source.when !== undefined,
    message:
      "find.podsOnNode needs source.reasons or source.when, or every Event about a node would go to all of its pods",
  },
  {
    cel: "!has(self.find) || !has(self.find.subjectRefs) || size(self.find.subjectRefs) == 0 || size(self.source.kinds) > 0",
    isValid: ({ find, source }) => !find.subjectRefs?.length || source.kinds.length > 0,
    message: "find.subjectRefs needs source.kinds, to say which kinds of object to read",
  },
  unchangedWithHolds("source", source.parse({}), ["when"]),
  unchangedWithHolds("find", find.parse({}), ["podsOnNode", "subjectRefs"]),
  {
    cel: "!has(self.holds) || !(has(self.mirror.reason) || has(self.mirror.type))",
    isValid: (spec) => spec.holds === undefined || (spec.mirror.reason ?? spec.mirror.type) === undefined,
    message: "a policy with holds has its own reasons and types, so leave mirror.reason and mirror.type out",
  },
  {
    cel: "!has(self.holds) || !has(self.mirror.repeatEvery)",
    isValid: (spec) => spec.holds === undefined || spec.mirror.repeatEvery === undefined,
    message: "a policy with holds repeats its Events by holds.remindEvery, so leave mirror.repeatEvery out",
  },
).describe(
  "Selects Events (source), finds the objects that they concern (find), filters those objects (target), and writes a copy of the Event on each (mirror). Every field is optional.",
);

const timestamp = z.string().meta({ format: "date-time" });

function reasonsWhen(status: string): string {
  const reasons = Object.entries(READY_REASONS).flatMap(([reason, it]) => (it === status ? [reason] : []));
  return `${reasons.slice(0, -1).join(", ")} or ${reasons.slice(-1).join()}`;
}

const condition = z.object({
  type: z.string().describe("Ready is the only type."),
  status: z.enum(["True", "False", "Unknown"]).describe("Whether the policy works as written."),
  reason: z.string().describe(`${reasonsWhen("True")} when true; ${reasonsWhen("False")} if not.`),
  message: z.string().describe("When false, the field that is wrong or lost, or the RBAC rule that is missing."),
  observedGeneration: z.int().optional().describe("The generation that this condition is about."),
  lastTransitionTime: timestamp.describe("When the condition's status last changed."),
});

export const statusSchema = z
  .object({
    observedGeneration: z.int().optional().describe("The generation that the operator last read."),
    conditions: z
      .array(condition)
      .meta({ "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"] })
      .optional()
      .describe("The Ready condition."),
    lastMirrorTime: timestamp.optional().describe("When the policy last wrote a mirror, up to 10 seconds behind."),
    seenFields: z
      .array(
        z.object({
          field: z.string().describe("The field's path."),
          generation: z.int().describe("The last generation that had it."),
        }),
      )
      .optional()
      .describe("Deprecated. Earlier releases wrote this field, and the operator now ignores it."),
  })
  .describe("The policy's state as observed by the operator. Counts are in the operator's metrics.");

export type PolicySpec = z.output<typeof specSchema>;
export type PolicyStatus = z.output<typeof statusSchema>;

/** A policy as read from the API server. The spec is validated later, so an invalid policy can still get a status. */
export const storedPolicySchema = z.object({
  metadata: z.object({
    name: z.string(),
    uid: z.string(),
    resourceVersion: z.string(),
    generation: z.number(),
    annotations: z.record(z.string(), z.string()).optional(),
  }),
  spec: z.unknown().optional(),
  status: statusSchema.optional().catch(undefined),
});

export type StoredPolicy = z.output<typeof storedPolicySchema>;
