/**
 * The notices that are waiting to be written, grouped by namespace and then by mirror. Their number is capped for each
 * namespace and in total. A notice that does not fit is shed, which means dropped until the sources are listed again.
 */
import { getOrCompute } from "../api/collections.ts";
import type { Failure } from "../events/retry.ts";
import type { Request, WorkQueue } from "../runtime/work-queue.ts";
import { mergeSeen } from "./merge.ts";
import type { Notice } from "./notice.ts";

export interface Pending {
  /** Distinguishes this notice from others for the same mirror, which differ in policy or source. */
  id: string;
  notice: Notice;
  /** When the first and the latest version of the source arrived, on the monotonic clock. */
  firstReceivedAt: number;
  receivedAt: number;
  /** The first version came from a list, and not from the watch. */
  backlog: boolean;
  failure?: Failure;
}

export interface WaitingLimits {
  waitingMirrorsPerNamespace: number;
  waitingMirrors: number;
}

export interface PendingOptions {
  limits: WaitingLimits;
  /** Gets a key for each mirror that has notices waiting. The key's flow is the mirror's namespace. */
  queue: WorkQueue;
  onShed: (notice: Notice) => void;
  /** Called when a namespace that shed notices has room for them again. */
  relist: () => void;
}

interface Tenant {
  namespace: string;
  /** Notices by work queue key and then by id, oldest first. */
  mirrors: Map<string, Map<string, Pending>>;
  size: number;
  /** After shedding, a relist is due once `size` falls below this number. */
  relistBelow: number;
}

export class PendingNotices {
  /** How many of the waiting notices came from a list. */
  backlogSize = 0;
  #size = 0;
  readonly #tenants = new Map<string, Tenant>();
  readonly #options: PendingOptions;

  constructor(options: PendingOptions) {
    this.#options = options;
  }

  add(notice: Notice, receivedAt: number, backlog: boolean): void {
    const { namespace } = notice.target;
    const [key, id] = [keyOf(notice), idOf(notice)];
    const earlier = this.#tenants.get(namespace)?.mirrors.get(key)?.get(id);
    if (!earlier && !this.#makeRoom(notice, backlog)) return;

    const tenant = getOrCompute(this.#tenants, namespace, () => newTenant(namespace));
    const notices = getOrCompute(tenant.mirrors, key, () => new Map());
    if (earlier) {
      // Two versions of one source have the same wording, so they become one notice with the times and count of both.
      const merged = { ...notice, seen: mergeSeen(earlier.notice.seen, notice.seen) };
      notices.set(id, { ...earlier, notice: merged, receivedAt: Math.max(receivedAt, earlier.receivedAt) });
    } else {
      notices.set(id, { id, notice, firstReceivedAt: receivedAt, receivedAt, backlog });
      tenant.size++;
      this.#size++;
      if (backlog) this.backlogSize++;
    }
    this.#options.queue.add({ key, flow: namespace }, backlog);
  }

  has(namespace: string): boolean {
    return this.#tenants.has(namespace);
  }

  get({ key, flow }: Request): Iterable<Pending> {
    return this.#tenants.get(flow)?.mirrors.get(key)?.values() ?? [];
  }

  /** Does nothing if a newer version of the source has replaced `pending`, because that version is not written yet. */
  remove({ key, flow }: Request, pending: Pending): void {
    const tenant = this.#tenants.get(flow);
    const notices = tenant?.mirrors.get(key);
    if (!tenant || notices?.get(pending.id) !== pending) return;
    notices.delete(pending.id);
    tenant.size--;
    this.#size--;
    if (pending.backlog) this.backlogSize--;
    if (notices.size === 0) {
      tenant.mirrors.delete(key);
      this.#options.queue.remove(key);
    }
    if (tenant.size === 0) this.#tenants.delete(flow);
    if (tenant.size < tenant.relistBelow) {
      tenant.relistBelow = 0;
      this.#options.relist();
    }
  }

  /** Sheds one notice if adding `notice` would exceed a cap. Returns false if the one shed is `notice` itself. */
  #makeRoom(notice: Notice, backlog: boolean): boolean {
    const tenant = this.#tenantToShedFrom(notice.target.namespace);
    if (!tenant) return true;
    tenant.relistBelow = tenant.size / 4;
    // A listed notice never displaces one from its own namespace. If it did, each relist would push out the notices
    // that the previous relist had added, and the namespace might never catch up.
    if (backlog && tenant.namespace === notice.target.namespace) {
      this.#options.onShed(notice);
      return false;
    }
    const [[key, notices] = ["", undefined]] = tenant.mirrors;
    const [oldest] = notices?.values() ?? [];
    if (oldest) {
      this.#options.onShed(oldest.notice);
      this.remove({ key, flow: tenant.namespace }, oldest);
    }
    return true;
  }

  /** Returns `namespace` if it is at its own cap, or the namespace with the most notices if the total is at its cap. */
  #tenantToShedFrom(namespace: string): Tenant | undefined {
    const { waitingMirrorsPerNamespace, waitingMirrors } = this.#options.limits;
    let largest = this.#tenants.get(namespace);
    if (largest && largest.size >= waitingMirrorsPerNamespace) return largest;
    if (this.#size < waitingMirrors) return undefined;
    for (const tenant of this.#tenants.values()) if (tenant.size > (largest?.size ?? 0)) largest = tenant;
    return largest;
  }
}

function newTenant(namespace: string): Tenant {
  return { namespace, mirrors: new Map(), size: 0, relistBelow: 0 };
}

function keyOf({ target: { namespace, apiVersion, kind, name }, wording, recipient }: Notice): string {
  return [namespace, apiVersion, kind, name, recipient, wording.identity].join("\n");
}

function idOf({ policy, source, subject, expectedUid, live }: Notice): string {
  return [policy.name, live?.uid, source.namespace, source.name, subject.kind, subject.name, expectedUid].join("\n");
}
