import { jsonArray } from "./json.ts";
import { print, screenOf, warn, type Screen } from "./terminal.ts";
import { yamlList } from "./yaml.ts";

export type Format = "table" | "wide" | "json" | "yaml";

/** Prints a command's result in the format that `-o` selects. The notes go to standard error. */
export async function show(
  format: Format,
  items: () => object[],
  tables: (screen: Screen) => Iterable<string>,
  notes: readonly string[] = [],
): Promise<void> {
  if (format === "json") await print(jsonArray(items()));
  else if (format === "yaml") await print(yamlList(items()));
  else await print(tables(screenOf(process.stdout)));
  for (const note of notes) warn("note", note);
}
