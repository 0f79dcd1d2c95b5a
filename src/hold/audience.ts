/** Who is to hear of which blocks: the holders, and the top owners of the pods concerned. */
import { PDB, POD } from "../api/kinds.ts";
import type { Policy } from "../api/policy.ts";
import { selects } from "../api/selector.ts";
import type { Owner } from "../delivery/owners.ts";
import { toldKey } from "./events.ts";
import type { Owners } from "./owners.ts";
import type { Block } from "./rules.ts";

export interface Listener extends Owner {
  isOwner: boolean;
  /** Empty if the policy or an opt-out keeps them all from it. Its holds stand all the same, so none has ended. */
  blocks: Block[];
}

/** By `toldKey`. */
export function audienceOf(
  blocks: readonly Block[],
  policy: Policy,
  owners: Pick<Owners, "of" | "silenced">,
): Map<string, Listener> {
  const { owner: mode, selector } = policy.spec.target;
  const audience = new Map<string, Listener>();
  const add = ({ target, resource, live }: Owner, isOwner: boolean, block: Block | undefined): void => {
    const key = toldKey(policy.name, { name: target.name, uid: live.staticUid ?? live.uid });
    const listener = audience.get(key) ?? { target, resource, live, isOwner, blocks: [] };
    // A pod can be both a holder and the owner of other holders, as a Spark driver is.
    listener.isOwner ||= isOwner;
    if (block) listener.blocks.push(block);
    audience.set(key, listener);
  };

  for (const block of blocks) {
    const { holder, pod } = block;
    const own = listenerFor(holder);
    const owner = mode === "None" ? undefined : owners.of(pod);
    const isKindSelected = policy.kinds.some((kind) => kind.resource === own.resource);

    // Delivery judges the holder's labels and its own and its owner's opt-out, and reports them.
    add(own, false, isKindSelected && !(owner && mode === "Only") ? block : undefined);
    const isHeard = isKindSelected && !holder.optedOut && !pod.optedOut && selects(selector, holder.labels);
    if (owner && owner !== "unknown") add(owner, true, isHeard ? block : undefined);
  }
  if (mode !== "None")
    for (const pod of owners.silenced) add(listenerFor({ ...pod, optedOut: true }), false, undefined);
  return audience;
}

function listenerFor(holder: Block["holder"]): Owner {
  const resource = holder.kind === "Pod" ? POD : PDB;
  const { namespace, name } = holder;
  return { target: { apiVersion: resource.apiVersion, kind: resource.kind, namespace, name }, resource, live: holder };
}
