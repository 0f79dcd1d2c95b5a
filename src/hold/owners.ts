import { groupBy } from "../api/collections.ts";
import type { Mirror } from "../api/mirror.ts";
import type { Target } from "../api/notice.ts";
import { ancestryOf, optedOutOwnerOf, type Ancestry, type Owner, type Readers } from "../delivery/owners.ts";
import type { Pod } from "./objects.ts";

/** After this long, the rest are left for the next reconcile, so that what is known already can be told. */
const PATIENCE_MS = 1000;
const RETRY_MS = 10_000;
/** An owner can be replaced or adopted, and a right can be granted, with no change to the pods. */
const RECHECK_MS = 10 * 60_000;
/** These usually have an owner of their own. */
const MIDDLE_KINDS = ["apps/v1 ReplicaSet", "batch/v1 Job"];

/** The top owners of one namespace's pods. Each is kept for as long as its pods hold. */
export class Owners {
  #isComplete = true;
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

  /** Returns the test of whether an object that is the top owner of none of these pods may own some all the same. */
  doubts(): (owner: Mirror["target"]) => boolean {
    const known = [...this.#known.values()];
    // Their kind may only be out of sight for now.
    const missing = new Set(known.map((ancestry) => ancestry.missing?.uid));
    // One of these was the top, and was told, while we had no right to see higher.
    const between = new Set(known.flatMap((ancestry) => ancestry.between));
    const hidesOwner = known.some(({ top }) => top?.live.isUnread && isMiddle(top.target));
    return (owner) =>
      !this.#isComplete ||
      missing.has(owner.uid) ||
      (owner.kind !== "Pod" && (between.has(owner.uid) || (hidesOwner && !isMiddle(owner))));
  }

  /** Forgets all other pods. Returns when to call again, if some owner is still to be sought. */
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
      // It serves until we know better.
      if (known) this.#known.set(uid, known);
      if (known && startedAt - known.soughtAt <= RECHECK_MS) continue;
      if (clock.now() - startedAt > PATIENCE_MS) {
        againInMs ??= 0;
      } else {
        try {
          const { top, between, missing } = await ancestryOf(pod, pod.namespace, readers);
          // We have lost a right, and with it the sight of owners that are probably still there.
          if (top?.live.isUnread && known?.between.includes(top.live.uid)) {
            known.soughtAt = clock.now();
            continue;
          }
          // Delivery reads an owner's opt-out at each write. A copy of it here would go out of date.
          const owner = top && { ...top, live: { ...top.live, optedOut: false } };
          this.#known.set(uid, { top: owner, between, missing, soughtAt: clock.now() });
        } catch (error) {
          onError(error);
          againInMs = RETRY_MS;
        }
      }
    }
    this.#isComplete = this.#known.size === tried.size;
    return againInMs;
  }

  async #findSilenced(pods: readonly Pod[], readers: Readers): Promise<void> {
    const holders = pods.filter((pod) => pod.controller && pod.protectedUntilMs !== undefined);
    const uids = new Set(holders.map(({ uid }) => uid));
    const left = this.#holders.filter(({ uid }) => !uids.has(uid));
    const silenced: Pod[][] = [];

    const startedAt = readers.clock.now();
    for (const siblings of groupBy(left, ({ controller }) => controller?.uid).values()) {
      const [pod] = siblings;
      if (readers.clock.now() - startedAt > PATIENCE_MS) break;
      if (await optedOutOwnerOf(pod, pod.namespace, readers, startedAt)) silenced.push(siblings);
    }
    // Only now, so that after a 429 the next reconcile asks about the same pods.
    [this.#holders, this.silenced] = [holders, silenced.flat()];
  }
}

function isMiddle({ apiVersion, kind }: Target): boolean {
  return MIDDLE_KINDS.includes(`${apiVersion} ${kind}`);
}
