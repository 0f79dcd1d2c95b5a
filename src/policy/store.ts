/**
 * Caches and compiles the cluster's policies. A change takes effect when the informer sees it, before its status is
 * written.
 */
import { EventEmitter } from "node:events";
import { isDeepStrictEqual } from "node:util";
import { byName } from "../api/collections.ts";
import { findSpelled } from "../api/kinds.ts";
import { POLICIES } from "../api/names.ts";
import { storedPolicySchema, type PolicySpec, type StoredPolicy } from "../api/policy-schema.ts";
import type { Policy } from "../api/policy.ts";
import type { Reporter } from "../api/reporter.ts";
import type { Client } from "../kube/client.ts";
import type { Discovery } from "../kube/discovery.ts";
import { hasCode } from "../kube/errors.ts";
import { Informer } from "../kube/informer.ts";
import { listWatch, pages, type ListWatch, type Page } from "../kube/list-watch.ts";
import type { Clock } from "../runtime/clock.ts";
import { compilePolicy, parseSpec, spellingsIn, type Checked } from "./compile.ts";
import { lostFields, specAsApplied } from "./pruning.ts";

export class MissingCrdError extends Error {
  override readonly name = "MissingCrdError";

  constructor(cause: unknown) {
    super("The EventMirrorPolicy CRD is not installed. Install it with: kubectl apply -f crds", { cause });
  }
}

export function policyListWatch(client: Client, onMissingCrd?: () => void): ListWatch {
  const plain = listWatch(client, { resource: POLICIES });
  async function* list(signal?: AbortSignal): AsyncIterable<Page> {
    try {
      yield* plain.list(signal);
    } catch (error) {
      if (!hasCode(error, 404)) throw error;
      onMissingCrd?.();
      throw new MissingCrdError(error);
    }
  }
  return { ...plain, list };
}

export interface PolicyEntry {
  stored: StoredPolicy;
  spec: Checked<PolicySpec>;
  /** The fields that an outdated CRD pruned. If there are any, the policy is not active. */
  lost: string[];
  /** Undefined until discovery has resolved the policy's kinds. */
  compiled?: Checked<Policy>;
  /** The resolved kinds that `compiled` was built with, to detect when it must be compiled again. */
  resources?: unknown[];
}

interface Notifications {
  /** A stored policy has changed in any way, which includes a status update and a deletion. */
  change: [name: string];
  active: [active: readonly Policy[]];
}

export class PolicyStore extends EventEmitter<Notifications> {
  readonly informer: Informer<StoredPolicy>;
  /**
   * The policies that are valid, unpruned and not suspended, sorted by name. Editing a spec creates a new Policy
   * object.
   */
  active: ReadonlySet<Policy> = new Set();
  readonly #client: Client;
  readonly #discovery: Discovery;
  readonly #entries = new Map<string, PolicyEntry>();

  constructor(parts: { client: Client; discovery: Discovery; clock: Clock; reporter: Reporter }) {
    super();
    this.#client = parts.client;
    this.#discovery = parts.discovery;
    this.informer = new Informer({
      ...parts,
      listWatch: policyListWatch(parts.client, () => {
        // Deleting the CRD deleted all policies. If the watch was down, we saw no delete events for them.
        this.informer.store.clear();
        for (const name of [...this.names()]) this.#changed(name);
      }),
      transform: (object): StoredPolicy => storedPolicySchema.parse(object),
      onChange: (name): void => {
        this.#changed(name);
      },
    });
  }

  get(name: string): PolicyEntry | undefined {
    return this.#entries.get(name);
  }

  names(): Iterable<string> {
    return this.#entries.keys();
  }

  /**
   * Compiles the policy with the kinds that discovery currently knows. Reuses the last result if those are unchanged.
   */
  compile(entry: PolicyEntry): Checked<Policy> {
    const { stored, spec } = entry;
    const resources = this.#resourcesOf(entry);
    if (entry.compiled && isDeepStrictEqual(resources, entry.resources)) return entry.compiled;
    entry.resources = resources;
    entry.compiled = spec.ok ? compilePolicy(stored.metadata.name, spec.value, this.#discovery.resources) : spec;
    this.#publish();
    return entry.compiled;
  }

  /**
   * Reads a policy that appears to have lost a field again, bypassing the watch. For a few seconds after a CRD update,
   * an open watch still prunes objects by the old schema, and it never resends them. This uses a list because our role
   * does not allow `get` on policies.
   */
  async reread(name: string, signal: AbortSignal): Promise<void> {
    const query = { fieldSelector: `metadata.name=${name}` };
    for await (const { items } of pages(this.#client, { resource: POLICIES, query, signal })) {
      const [fresh, cached] = [storedPolicySchema.safeParse([...items][0]).data, this.informer.store.get(name)];
      // If the policy has changed since, leave it to the informer to deliver the new version.
      if (!fresh || fresh.metadata.resourceVersion !== cached?.metadata.resourceVersion) continue;
      if (isDeepStrictEqual(fresh, cached)) continue;
      this.informer.store.set(name, fresh);
      this.#changed(name);
    }
  }

  #changed(name: string): void {
    this.#update(name);
    this.emit("change", name);
  }

  #update(name: string): void {
    const [stored, previous] = [this.informer.store.get(name), this.#entries.get(name)];
    const lost = stored ? lostFields(stored) : [];
    // Compare the specs, not the generations: after an etcd restore, the same generation can have a different spec.
    if (stored && previous?.stored.metadata.uid === stored.metadata.uid) {
      const isSame = isDeepStrictEqual([specAsApplied(previous.stored), previous.lost], [specAsApplied(stored), lost]);
      previous.stored = stored;
      if (isSame) return;
    }

    const entry = stored && { stored, spec: parseSpec(specAsApplied(stored)), lost };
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
      .filter(({ lost }) => lost.length === 0)
      .flatMap(({ compiled }) => (compiled?.ok && !compiled.value.spec.suspend ? [compiled.value] : []))
      .sort(byName);
    this.active = new Set(active);
    this.emit("active", active);
  }
}
