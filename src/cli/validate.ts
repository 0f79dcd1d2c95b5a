import { printable } from "../message/text.ts";
import { EXIT } from "./errors.ts";
import { Faults } from "./input/faults.ts";
import { readPolicies } from "./input/policies.ts";
import { requireOneStandardInput } from "./input/text.ts";
import { show, type Format } from "./output/show.ts";

export async function validate(files: readonly string[], format: Format): Promise<number> {
  requireOneStandardInput(files);
  const faults = new Faults();
  const policies = await readPolicies(files, faults);
  await show(
    format,
    () => policies.map(({ file, name }) => ({ file, policy: name })),
    () => policies.map(({ file, name }) => `${printable(file)}: policy ${name} is valid`),
  );
  faults.print();
  return faults.errors > 0 ? EXIT.usage : EXIT.done;
}
