import { stringify } from "yaml";
import { jsonArray } from "../output/json.ts";
import { print, screenOf, warn, type Screen } from "../output/terminal.ts";

export type Format = "table" | "wide" | "json" | "yaml";

export async function show(
  format: Format,
  items: () => object[],
  tables: (screen: Screen) => Iterable<string>,
  notes: readonly string[],
): Promise<void> {
  if (format === "json") await print(jsonArray(items()));
  else if (format === "yaml")
    await print([stringify(items(), { lineWidth: 0, version: "1.1", aliasDuplicateObjects: false }).trimEnd()]);
  else await print(tables(screenOf(process.stdout)));
  for (const note of notes) warn("note", note);
}
