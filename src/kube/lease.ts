import type { V1Lease } from "@kubernetes/client-node";
import { V1MicroTime } from "@kubernetes/client-node/dist/types.js";
import type { Wire } from "../api/wire.ts";
import { systemClock } from "../runtime/clock.ts";
import { LEASE_DURATION_MS, type Lock, type LockState } from "../runtime/election.ts";
import type { Client } from "./client.ts";
import { hasCode, ifNotFound } from "./errors.ts";

const LEASE = { apiVersion: "coordination.k8s.io/v1", plural: "leases" };

type Lease = Wire<V1Lease>;

export class LeaseLock implements Lock {
  readonly #client: Client;
  readonly #namespace: string;
  readonly #name: string;
  #lease?: Lease;

  constructor(client: Client, namespace: string, name: string) {
    this.#client = client;
    this.#namespace = namespace;
    this.#name = name;
  }

  async read(): Promise<LockState> {
    const request = { verb: "get", resource: LEASE, namespace: this.#namespace, name: this.#name } as const;
    this.#lease = (await this.#client.send(request).catch(ifNotFound)) as Lease | undefined;
    const { holderIdentity, leaseDurationSeconds } = this.#lease?.spec ?? {};
    return {
      holder: holderIdentity ?? "",
      version: this.#lease?.metadata?.resourceVersion ?? "",
      durationMs: leaseDurationSeconds ? leaseDurationSeconds * 1000 : LEASE_DURATION_MS,
    };
  }

  async write(holder: string): Promise<boolean> {
    const previous = this.#lease;
    const now = new V1MicroTime(systemClock.wallTime()).toISOString();
    const takesOver = holder !== "" && holder !== previous?.spec?.holderIdentity;
    const body: Lease = {
      apiVersion: LEASE.apiVersion,
      kind: "Lease",
      metadata: previous?.metadata ?? { name: this.#name },
      spec: {
        holderIdentity: holder,
        leaseDurationSeconds: LEASE_DURATION_MS / 1000,
        acquireTime: takesOver ? now : previous?.spec?.acquireTime,
        renewTime: now,
        leaseTransitions: (previous?.spec?.leaseTransitions ?? 0) + (previous && takesOver ? 1 : 0),
      },
    };

    try {
      const how = previous ? ({ verb: "update", name: this.#name } as const) : ({ verb: "create" } as const);
      this.#lease = (await this.#client.send({ ...how, resource: LEASE, namespace: this.#namespace, body })) as Lease;
      return true;
    } catch (error) {
      if (hasCode(error, 409) || (previous && hasCode(error, 404))) return false;
      throw error;
    }
  }
}
