/** PodDisruptionBudgets (PDBs), reduced to the fields that the rules read. */
import * as z from "zod";
import { PDB } from "../../api/kinds.ts";
import { toLiveObject, type OwnerRef } from "../../api/live-object.ts";
import { isCustomResource } from "../../api/marks.ts";
import type { Selector } from "../../api/selector.ts";
import { parseTime } from "../../api/source.ts";
import { conditionOf, conditions, count, metadata, strings, text, type TenantObject } from "./metadata.ts";

export interface Pdb extends TenantObject {
  kind: "PodDisruptionBudget";
  /** A custom resource if one owns the PDB, and whether or not the owner reference says `controller: true`. */
  owner?: OwnerRef;
  selector: Selector;
  minAvailable?: number | string;
  maxUnavailable?: number | string;
  /** `unhealthyPodEvictionPolicy` is `AlwaysAllow`. */
  alwaysAllowsUnready: boolean;

  /** False until the disruption controller has given the PDB a condition. Until then the numbers below are all 0. */
  hasStatus: boolean;
  disruptionsAllowed: number;
  currentHealthy: number;
  desiredHealthy: number;
  expectedPods: number;
  /** `status.observedGeneration` is behind, so the four numbers above describe an earlier spec. */
  isStatusBehind: boolean;
  /** The disruption controller could not count the pods. */
  syncFailed: boolean;
  /** The last transition of the DisruptionAllowed condition. */
  changedMs?: number;
}

const requirement = z.object({
  key: z.string(),
  operator: z.enum(["In", "NotIn", "Exists", "DoesNotExist"]),
  values: z.array(z.string()).optional(),
});
const size = z.union([z.number(), z.string()]).optional();

const statusSchema = z.object({
  observedGeneration: count,
  disruptionsAllowed: count,
  currentHealthy: count,
  desiredHealthy: count,
  expectedPods: count,
  conditions,
});
const NO_STATUS = statusSchema.parse({});

const pdbSchema = z.object({
  metadata,
  spec: z
    .object({
      selector: z.object({ matchLabels: strings, matchExpressions: z.array(requirement).optional() }).nullish(),
      minAvailable: size,
      maxUnavailable: size,
      unhealthyPodEvictionPolicy: text,
    })
    .default({}),
  status: statusSchema.optional(),
});

/** Undefined for a PDB that has no selector, and so selects no pod. */
export function toPdb(object: unknown): Pdb | undefined {
  const { metadata, spec, status: written } = pdbSchema.parse(object);
  if (!spec.selector) return undefined;
  const condition = conditionOf(written?.conditions, "DisruptionAllowed");
  const status = written && condition ? written : NO_STATUS;
  const live = toLiveObject(PDB.kind, metadata, []);
  const owners = [live.controller, live.marks?.otherOwner].filter((it) => it !== undefined);
  return {
    ...live,
    kind: "PodDisruptionBudget",
    namespace: metadata.namespace,
    name: metadata.name,
    labels: metadata.labels ?? {},
    owner: owners.find(isCustomResource) ?? owners[0],
    selector: spec.selector,
    minAvailable: spec.minAvailable,
    maxUnavailable: spec.maxUnavailable,
    alwaysAllowsUnready: spec.unhealthyPodEvictionPolicy === "AlwaysAllow",
    hasStatus: condition !== undefined,
    isStatusBehind: status.observedGeneration < metadata.generation,
    syncFailed: condition?.reason === "SyncFailed",
    changedMs: parseTime(condition?.lastTransitionTime),
    disruptionsAllowed: status.disruptionsAllowed,
    currentHealthy: status.currentHealthy,
    desiredHealthy: status.desiredHealthy,
    expectedPods: status.expectedPods,
  };
}

/**
 * With a whole number in `minAvailable`, Kubernetes takes `expectedPods` from the pods that exist. With any other spec,
 * it takes it from the replicas of their controllers.
 */
export function countsExistingPods({ minAvailable }: Pdb): boolean {
  return typeof minAvailable === "number";
}

/** The `desiredHealthy` that the PDB's spec gives for this many pods. Kubernetes rounds percentages up. */
export function desiredHealthyFor({ minAvailable = 0, maxUnavailable }: Pdb, podCount: number): number {
  const amount = (size: number | string): number =>
    typeof size === "number" ? size : Math.ceil((parseInt(size, 10) * podCount) / 100);
  return maxUnavailable === undefined ? amount(minAvailable) : Math.max(podCount - amount(maxUnavailable), 0);
}
