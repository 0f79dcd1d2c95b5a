/** The policies in force. A change takes effect as soon as the informer sees it, and does not wait for its status. */
import { isDeepStrictEqual } from "node:util";
import { findSpelled } from "../api/kinds.ts";
import { POLICIES } from "../api/names.ts";
import { storedPolicySchema, type PolicySpec, type StoredPolicy } from "../api/policy-schema.ts";
import type { Policy } from "../api/policy.ts";
import type { Reporter } from "../api/reporter.ts";
import type { Client } from "../kube/client.ts";
import type { Discovery } from "../kube/discovery.ts";
import { hasCode } from "../kube/errors.ts";
import { Informer } from "../kube/informer.ts";
import { listWatch, type ListWatch, type Page } from "../kube/list-watch.ts";
import type { Clock } from "../runtime/clock.ts";
import { compilePolicy, parseSpec, spellingsIn, type Checked } from "./compile.ts";

export class MissingCrdError extends Error {
  override readonly name = "MissingCrdError";

  constructor(cause: unknown) {
    super("The EventMirrorPolicy CRD is not installed. Install it with: kubectl apply -f crds", { cause });
  }
}

export function policyListWatch(client: Client): ListWatch {
  const plain = listWatch(client, { resource: POLICIES });
  async function* list(signal?: AbortSignal): AsyncIterable<Page> {
    try {
      yield* plain.list(signal);
    } catch (error) {
      throw hasCode(error, 404) ? new MissingCrdError(error) : error;
    }
  }
  return { ...plain, list };
}

export interface PolicyEntry {
  stored: StoredPolicy;
  spec: Checked<PolicySpec>;
  /** Absent until discovery has been asked about its kinds. */
  compiled?: Checked<Policy>;
  /** What those kinds were then. */
  resources?: unknown[];
}

export class PolicyStore {
  readonly informer: Informer<StoredPolicy>;
  /** Those that are valid and not suspended, in the order of their names. An edit gives a new object. */
  active: ReadonlySet<Policy> = new Set();
  readonly #discovery: Discovery;
  readonly #entries = new Map<string, PolicyEntry>();
  readonly #activeHandlers: ((active: readonly Policy[]) => void)[] = [];
  readonly #changeHandlers: ((name: string) => void)[] = [];

  constructor(parts: { client: Client; discovery: Discovery; clock: Clock; reporter: Reporter }) {
    this.#discovery = parts.discovery;
    this.informer = new Informer({
      ...parts,
      listWatch: policyListWatch(parts.client),
      transform: (object): StoredPolicy => storedPolicySchema.parse(object),
      onChange: (name): void => {
        this.#update(name);
        for (const handler of this.#changeHandlers) handler(name);
      },
    });
  }

  onActiveChange(handler: (active: readonly Policy[]) => void): void {
    this.#activeHandlers.push(handler);
  }

  /** Any change to the stored policy, its status and its deletion included. */
  onChange(handler: (name: string) => void): void {
    this.#changeHandlers.push(handler);
  }

  get(name: string): PolicyEntry | undefined {
    return this.#entries.get(name);
  }

  names(): Iterable<string> {
    return this.#entries.keys();
  }

  /** Compiles the policy with the kinds that discovery knows now, unless that would change nothing. */
  compile(entry: PolicyEntry): Checked<Policy> {
    const { stored, spec } = entry;
    const resources = this.#resourcesOf(entry);
    if (entry.compiled && isDeepStrictEqual(resources, entry.resources)) return entry.compiled;
    entry.resources = resources;
    entry.compiled = spec.ok ? compilePolicy(stored.metadata.name, spec.value, this.#discovery.resources) : spec;
    this.#publish();
    return entry.compiled;
  }

  #update(name: string): void {
    const [stored, previous] = [this.informer.store.get(name), this.#entries.get(name)];
    // By content: after a restore of etcd, one generation can stand for two specs.
    if (stored && previous?.stored.metadata.uid === stored.metadata.uid) {
      const isSame = isDeepStrictEqual(previous.stored.spec, stored.spec);
      previous.stored = stored;
      if (isSame) return;
    }

    const entry = stored && { stored, spec: parseSpec(stored.spec) };
    if (entry) this.#entries.set(name, entry);
    else this.#entries.delete(name);
    if (entry && this.#resourcesOf(entry).every(Boolean)) this.compile(entry);
    else this.#publish();
  }

  #resourcesOf({ spec }: PolicyEntry): unknown[] {
    return spec.ok ? spellingsIn(spec.value).map((kind) => findSpelled(this.#discovery.resources, kind)) : [];
  }

  #publish(): void {
    const active = [...this.#entries.values()]
      .flatMap(({ compiled }) => (compiled?.ok && !compiled.value.spec.suspend ? [compiled.value] : []))
      .sort((a, b) => (a.name < b.name ? -1 : 1));
    this.active = new Set(active);
    for (const handler of this.#activeHandlers) handler(active);
  }
}
