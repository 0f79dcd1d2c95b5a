import { groupBy } from "../api/collections.ts";
import { ancestryOf, optedOutOwnerOf, type Ancestry, type Owner, type Readers } from "../delivery/owners.ts";
import type { Pod } from "./objects.ts";

/** After this long, the rest are left for the next reconcile, so that what is known already can be told. */
const PATIENCE_MS = 1000;
const RETRY_MS = 10_000;
const RECHECK_MISSING_MS = 10 * 60_000;

/** The top owners of one namespace's pods. Each is sought once for as long as its pods hold. */
export class Owners {
  /** False while some pod's owner is unknown. Then an owner who seems to have no holds may have some. */
  isComplete = true;
  /** Pods that have just stopped holding, under a top owner that has opted out. Once gone, they lead to no owner. */
  silenced: Pod[] = [];
  /** The pods that may have been told, which are those with do-not-disrupt. */
  #holders: Pod[] = [];
  /** By the uid of the pod's own controller. */
  #known = new Map<string, Ancestry & { soughtAt: number }>();

  /** Nothing if the pod has no owner. */
  of({ controller }: Pod): Owner | "unknown" | undefined {
    if (!controller) return undefined;
    const ancestry = this.#known.get(controller.uid);
    return ancestry ? ancestry.top : "unknown";
  }

  /** The uids that these pods lead up to and that we could not find. Their kind may only be out of sight for now. */
  missing(): Set<string> {
    return new Set([...this.#known.values()].flatMap(({ missing }) => missing?.uid ?? []));
  }

  /** Forgets all other pods. Returns when to call again, if some owner is still unknown. */
  async find(pods: readonly Pod[], readers: Readers, onError: (error: unknown) => void): Promise<number | undefined> {
    await this.#findSilenced(pods, readers);
    const { clock } = readers;
    const [before, startedAt] = [this.#known, clock.now()];
    this.#known = new Map();
    const tried = new Set<string>();
    let againInMs: number | undefined;

    for (const pod of pods) {
      const uid = pod.controller?.uid;
      if (uid === undefined || tried.has(uid)) continue;
      tried.add(uid);
      const known = before.get(uid);
      if (known && !(known.missing && startedAt - known.soughtAt > RECHECK_MISSING_MS)) {
        this.#known.set(uid, known);
      } else if (clock.now() - startedAt > PATIENCE_MS) {
        againInMs ??= 0;
      } else {
        try {
          const { top, missing } = await ancestryOf(pod, pod.namespace, readers);
          // Delivery reads an owner's opt-out at each write. A copy of it here would go out of date.
          const owner = top && { ...top, live: { ...top.live, optedOut: false } };
          this.#known.set(uid, { top: owner, missing, soughtAt: clock.now() });
        } catch (error) {
          onError(error);
          againInMs = RETRY_MS;
        }
      }
    }
    this.isComplete = againInMs === undefined;
    return againInMs;
  }

  async #findSilenced(pods: readonly Pod[], readers: Readers): Promise<void> {
    const holders = pods.filter((pod) => pod.controller && pod.protectedUntilMs !== undefined);
    const uids = new Set(holders.map(({ uid }) => uid));
    const left = this.#holders.filter(({ uid }) => !uids.has(uid));
    [this.#holders, this.silenced] = [holders, []];

    const startedAt = readers.clock.now();
    for (const siblings of groupBy(left, ({ controller }) => controller?.uid).values()) {
      const [pod] = siblings;
      if (readers.clock.now() - startedAt > PATIENCE_MS) break;
      const owner = await optedOutOwnerOf(pod, pod.namespace, readers, startedAt).catch(() => undefined);
      if (owner) this.silenced = this.silenced.concat(siblings);
    }
  }
}
