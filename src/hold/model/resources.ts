/** Amounts of CPU, memory and other resources, and how the scheduler adds up a pod's requests. */
import * as z from "zod";
import { text } from "./metadata.ts";
import { amountOf } from "./quantity.ts";

/** Whole numbers by resource name, so that sums are exact: millicores for `cpu`, and bytes or a count for the rest. */
export type Resources = Readonly<Record<string, number>>;

export const resourceList = z
  .record(z.string(), z.union([z.string(), z.number()]))
  .transform((list) =>
    Object.fromEntries(Object.entries(list).map(([name, it]) => [name, wholeAmountOf(name, String(it))])),
  )
  .refine((amounts) => Object.values(amounts).every((it) => it >= 0 && it < Infinity), "must contain only quantities");

const requirements = z.object({ requests: resourceList.nullish() }).nullish();
export const container = z.object({ name: text, restartPolicy: text, resources: requirements });
export const containerStatus = z.object({
  name: text,
  allocatedResources: resourceList.nullish(),
  resources: requirements,
});

type Container = z.output<typeof container>;

interface PodResources {
  containers?: Container[] | null;
  initContainers?: Container[] | null;
  resources?: Container["resources"];
  overhead?: Resources | null;
}

/** What a pod takes from its node, including one of the node's `pods` (`PodRequests` in k8s.io/component-helpers). */
export function requestsOf(spec: PodResources, statuses: z.output<typeof containerStatus>[]): Resources {
  const statusByName = new Map(statuses.map((status) => [status.name, status]));
  const requestedBy = ({ name, resources }: Container): Resources => {
    // Until an in-place resize has been applied, the container counts at the larger of its two sizes.
    const status = statusByName.get(name);
    return largest(resources?.requests, status?.allocatedResources, status?.resources?.requests);
  };

  // An init container runs alone, except for the sidecars that were started before it.
  let sidecars: Resources = {};
  let startup: Resources = {};
  for (const init of spec.initContainers ?? []) {
    const running = sum([sidecars, requestedBy(init)]);
    if (init.restartPolicy === "Always") sidecars = running;
    else startup = largest(startup, running);
  }
  const containers = largest(startup, sum([sidecars, ...(spec.containers ?? []).map(requestedBy)]));
  return sum([{ ...containers, ...spec.resources?.requests }, spec.overhead, { pods: 1 }]);
}

type Operand = Resources | null | undefined;

export function sum(all: readonly Operand[]): Resources {
  return combine(all, (a, b) => a + b);
}

/** The largest amount of each resource. */
export function largest(...all: Operand[]): Resources {
  return combine(all, Math.max);
}

/** An amount in the result is negative if more is taken than there is. */
export function subtract(from: Resources, taken: Resources): Resources {
  const left = { ...from };
  for (const name in taken) left[name] = (left[name] ?? 0) - (taken[name] ?? 0);
  return left;
}

export function fitsIn(requests: Resources, room: Resources): boolean {
  for (const name in requests) if ((requests[name] ?? 0) > (room[name] ?? 0)) return false;
  return true;
}

function combine(all: readonly Operand[], operation: (a: number, b: number) => number): Resources {
  const result: Record<string, number> = {};
  for (const resources of all) {
    for (const name in resources) result[name] = operation(result[name] ?? 0, resources[name] ?? 0);
  }
  return result;
}

/** Like the scheduler, this rounds up. */
function wholeAmountOf(name: string, quantity: string): number {
  return Math.ceil(amountOf(quantity, name === "cpu" ? 1000 : 1));
}
