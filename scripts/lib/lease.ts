/** Whether an operator that runs with `--leader-elect` keeps its Lease through some work. */
import type { Api } from "./api.ts";
import { eventually } from "./eventually.ts";
import type { OperatorProcess } from "./operator.ts";

export const LEASES = "/apis/coordination.k8s.io/v1/namespaces/event-mirror/leases";

interface LeaseSpec {
  renewTime?: string;
  leaseTransitions?: number;
}

/** Call it before the work, and the function that it returns after. */
export async function observeLease(api: Api, operator: OperatorProcess): Promise<() => Promise<boolean>> {
  const read = async (): Promise<LeaseSpec> =>
    (await api.request<{ spec: LeaseSpec }>("GET", `${LEASES}/event-mirror`)).spec;
  const isLost = (): boolean => operator.logs.some(({ msg }) => msg.includes("Lost the Lease"));
  const before = await eventually(read);

  return async () => {
    // A process that was blocked has yet to notice. It will either renew the Lease or say that it lost it.
    const after = await read();
    const keptByNextRenewal = async (): Promise<boolean> => {
      const { renewTime, leaseTransitions } = await read();
      if (isLost()) return false;
      if (renewTime === after.renewTime) throw new Error("The Lease is not renewed");
      return leaseTransitions === before.leaseTransitions;
    };
    return eventually(keptByNextRenewal, 15_000, 200).catch(() => false);
  };
}
