/** The words for each caution. */
import { age } from "../../api/age.ts";
import { LONG_SHUTDOWN_MS, type Caution } from "../assess/cautions.ts";
import { operatorOf } from "./operators.ts";
import { listed, NAMES_LISTED, plural } from "./words.ts";

export function cautionMessage(caution: Caution): string {
  switch (caution.reason) {
    case "StepsAside": {
      const { name = "", inDrain } = operatorOf(caution.object) ?? {};
      return `The PDB allows no eviction now, but ${name} ${inDrain?.(caution.block) ?? ""}.`;
    }
    case "WillBeLost":
      return "The pod has no owner, so a drain ends it for good. Save its work, or run it under a controller.";
    case "LongShutdown":
      return `The pod may take ${age(caution.object.template.graceMs)} to stop, and a managed upgrade may fail or force it after ${age(LONG_SHUTDOWN_MS)}.`;
    case "AtMinimumScale": {
      const names = caution.autoscalers.map(({ name }) => name);
      return `The PDB allows an eviction now, but none once the autoscaler ${listed(names, NAMES_LISTED)} is down to ${plural(caution.podCount, "pod")}. Raise its minReplicas.`;
    }
    case "Webhook":
      return `The webhook ${listed(caution.webhooks, 10)} on pods/eviction can refuse what the PDBs allow.`;
  }
}
