/** `-L`, which shows labels of the namespaces in every view. */
import { distinct } from "../../api/collections.ts";
import type { Labels } from "../../api/selector.ts";
import { listed, NAMES_LISTED } from "../../hold/advice/words.ts";
import type { Column } from "../output/layout.ts";
import type { Question, Snapshot } from "./question.ts";

export type Labelled = Pick<Question, "labelColumns"> & { snapshot: Pick<Snapshot, "namespaceLabels"> };

/** The labels that `-L` names, as far as the namespace has them. Undefined without `-L`. */
export function namespaceLabelsOf({ labelColumns, snapshot }: Labelled, namespace: string): Labels | undefined {
  if (labelColumns.length === 0) return undefined;
  const labels = Object.entries(snapshot.namespaceLabels.get(namespace) ?? {});
  return Object.fromEntries(labels.filter(([key]) => labelColumns.includes(key)));
}

export function headingFor(labelKey: string): string {
  return labelKey.slice(labelKey.lastIndexOf("/") + 1).toUpperCase();
}

export function labelColumnsFor<Row>(
  { labelColumns, snapshot }: Labelled,
  namespacesOf: (row: Row) => string[],
): Column<Row>[] {
  return labelColumns.map((key) => ({
    heading: headingFor(key),
    text(row): string {
      const values = namespacesOf(row).flatMap((namespace) => snapshot.namespaceLabels.get(namespace)?.[key] ?? []);
      return listed(distinct(values), NAMES_LISTED);
    },
  }));
}
