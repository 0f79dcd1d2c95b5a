import { Document, visit } from "yaml";
import { escaped } from "./json.ts";

/** In YAML 1.1, so that a reader like kubectl's takes no string for a boolean or a time. */
export function* yamlList(items: readonly object[]): Iterable<string> {
  if (items.length === 0) yield "[]";
  for (const item of items) {
    const document = new Document([item], { version: "1.1", aliasDuplicateObjects: false });
    visit(document, {
      Scalar(_, scalar) {
        if (escaped(String(scalar.value)) !== String(scalar.value)) scalar.type = "QUOTE_DOUBLE";
      },
    });
    yield escaped(document.toString({ lineWidth: 0 })).slice(0, -1);
  }
}
