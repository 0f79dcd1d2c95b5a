import { Document, visit } from "yaml";
import { escaped } from "./json.ts";

/** Writes YAML 1.1, so that strings which kubectl would read as a boolean or a time are quoted. */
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
