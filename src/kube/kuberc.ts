/**
 * Enforces `credentialPluginPolicy` from kubectl's preferences file (kuberc), which limits the exec plugins that may
 * run.
 */
import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import path from "node:path";
import which from "which";
import { parseAllDocuments } from "yaml";
import * as z from "zod";
import { faultsIn, optional, text } from "./kubeconfig-schema.ts";

const preferenceSchema = z.object({
  apiVersion: z.string().startsWith("kubectl.config.k8s.io/"),
  kind: z.literal("Preference"),
});

/** `name` is the older spelling of `command`. */
const entrySchema = z
  .object({ command: text, name: text })
  .refine(({ command, name }) => !command || !name || command === name, "name and command differ")
  .transform(({ command, name }) => command ?? name ?? "")
  .refine((command) => path.normalize(command) === command, "needs a command, with no . or .. in its path");

const policySchema = z
  .object({
    credentialPluginPolicy: optional(z.enum(["AllowAll", "DenyAll", "Allowlist"])),
    credentialPluginAllowlist: optional(z.array(entrySchema).min(1)),
  })
  .refine(
    (policy) => (policy.credentialPluginPolicy === "Allowlist") === (policy.credentialPluginAllowlist !== undefined),
    "credentialPluginPolicy: Allowlist and a credentialPluginAllowlist need each other",
  );

/** Throws unless the plugin at this absolute path may run. `flag` is `--kuberc`. */
export function assertAllowed(program: string, flag?: string): void {
  const file = kubercPath(flag);
  if (!file) return;
  const { credentialPluginPolicy, credentialPluginAllowlist } = policyIn(file);
  const isIt = (command: string): boolean => command === program || which.sync(command, { nothrow: true }) === program;
  if (credentialPluginPolicy === "DenyAll") {
    throw new Error(`the exec plugin ${program} may not run: ${file} has credentialPluginPolicy DenyAll`);
  }
  if (credentialPluginAllowlist?.some(isIt) === false) {
    throw new Error(`the exec plugin ${program} may not run: it is not in the credentialPluginAllowlist of ${file}`);
  }
}

function kubercPath(flag?: string): string | undefined {
  const { KUBERC, KUBECTL_KUBERC } = process.env;
  if (flag) return flag;
  if (KUBERC === "off" || KUBECTL_KUBERC?.toLowerCase() === "false") return undefined;
  if (KUBERC) return KUBERC;
  const usual = path.join(homedir(), ".kube", "kuberc");
  return existsSync(usual) ? usual : undefined;
}

/** Throws if the file is unreadable. kubectl would ignore it, but the file may be meant to forbid this plugin. */
function policyIn(file: string): z.output<typeof policySchema> {
  try {
    const documents = parseAllDocuments(readFileSync(file, "utf8"), { merge: true, uniqueKeys: false });
    const [fault] = documents.flatMap(({ errors }) => errors);
    if (fault) throw new Error(`bad YAML at line ${fault.linePos?.[0].line ?? 1}`);
    const contents = documents.map((document) => document.toJS() as unknown).filter(Boolean);
    const preference = contents.find((content) => preferenceSchema.safeParse(content).success);
    if (!preference && contents.length > 0) throw new Error("it contains no Preference of kubectl.config.k8s.io");
    return policySchema.parse(preference ?? {});
  } catch (cause) {
    const reason = cause instanceof z.ZodError ? faultsIn(cause) : (cause as Error).message;
    throw new Error(`no exec plugin may run while the kuberc ${file} cannot be read: ${reason}`, { cause });
  }
}
