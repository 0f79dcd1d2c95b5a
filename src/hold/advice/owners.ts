/** The part of any advice that says who manages an object, and where a change to it will last. */
import { isCustomResource, type Deployer } from "../../api/marks.ts";
import type { Ownership } from "../assess/ownership.ts";
import type { Pdb } from "../model/pdb.ts";
import type { Pod } from "../model/pod.ts";
import { OPERATOR_ADVICE } from "./operators.ts";
import type { Topic } from "./words.ts";

const SOURCES: Record<Deployer, string> = { "Argo CD": "Git", Flux: "Git", Helm: "the chart or its values" };

/** The name of whatever manages an object. Undefined if nothing does, and for an add-on that has no other mark. */
export function managerNameOf(ownership: Ownership, { kind }: Pod | Pdb): string | undefined {
  const { operator, customKind, labelledManager, top } = ownership;
  if (operator) return OPERATOR_ADVICE[operator].name;
  return customKind ?? labelledManager ?? (kind === "Pod" ? undefined : top?.kind);
}

/** Empty if an edit to the object, or to its workload, will last. */
export function whereToChange({ lead, name }: Topic, object: Pod | Pdb, change = "any change"): string {
  const { top, isManaged, isAddOn, operator, labelledManager, deployer } = lead.tenant.ownershipOf(object);
  if (!isManaged) return deployer ? `Make ${change} in ${SOURCES[deployer]}, or ${deployer} will undo it.` : "";

  const owner = top && `the ${name(top.kind)} ${name(top.name)}`;
  if (isAddOn) {
    const subject = top ? `The ${name(top.kind)} ${name(top.name)}` : "It";
    return `${subject} is the provider's add-on, and an edit is undone: make ${change} through the provider.`;
  }
  const creator = operator ? OPERATOR_ADVICE[operator].name : labelledManager;
  if (top && isCustomResource(top) && top.isRead) {
    const source = top.marks?.deployer;
    return `Make ${change} in ${owner ?? ""}${source ? `, which ${source} deploys from ${SOURCES[source]}` : ""}.`;
  }
  if (creator && !(top && isCustomResource(top))) {
    return `Make ${change} in the resource from which ${name(creator)} creates ${owner ?? "it"}.`;
  }
  return `Make ${change} in ${owner ?? "its owner"}, or in whatever creates it.`;
}
