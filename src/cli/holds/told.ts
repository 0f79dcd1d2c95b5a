/** `holds` for a tenant who may not read Nodes. */
import { NAMESPACE, POD } from "../../api/kinds.ts";
import type { Mirror } from "../../api/mirror.ts";
import { isObjectName } from "../../api/names.ts";
import type { Target } from "../../api/notice.ts";
import { formatTime } from "../../api/source.ts";
import { optedOutOwnerOf } from "../../delivery/owners.ts";
import { listMirrors } from "../../delivery/writer.ts";
import { standing, toldIn } from "../../hold/events.ts";
import type { Client } from "../../kube/client.ts";
import { Discovery } from "../../kube/discovery.ts";
import { ObjectReader } from "../../kube/object-reader.ts";
import { systemClock as clock } from "../../runtime/clock.ts";
import { age } from "../output/age.ts";
import { paragraph, table, type Column } from "../output/layout.ts";
import { show, type Format } from "../output/show.ts";
import type { Question } from "./snapshot.ts";

/** Shows what the operator has told a namespace and not taken back, and returns how many Events that is. */
export async function showTold(client: Client, { namespace = "", nowMs }: Question, format: Format): Promise<number> {
  const events: Mirror[] = [];
  for await (const { mirror } of listMirrors(client, namespace)) events.push(mirror);
  const standingEvents = [...toldIn(events).values()].flatMap((it) => standing(it) ?? []);
  const told = (await stillStanding(standingEvents, client)).sort((a, b) => a.state.firstMs - b.state.firstMs);

  const columns: Column<Mirror>[] = [
    { heading: "OBJECT", text: ({ target }) => `${target.kind}/${target.name}`, style: () => "yellow" },
    { heading: "HELD FOR", text: ({ state }) => age(nowMs - state.firstMs) },
    { heading: "MESSAGE", text: ({ state }) => state.message },
  ];
  await show(
    format,
    () =>
      told.map(({ target, state }) => ({ holder: target, since: formatTime(state.firstMs), message: state.message })),
    (screen) =>
      told.length > 0
        ? table(columns, told, screen)
        : paragraph(`Nothing in ${namespace} is being told that it holds a node.`, screen),
    [
      `You may not list Nodes, so this is what event-mirror has told ${namespace}. It leaves out holds that are new or opted out, and all if the cluster has no holds policy.`,
    ],
  );
  return told.length;
}

/**
 * Whoever opts out hears of no end, so their last Event says nothing about now, and what is gone holds nothing. What we
 * cannot read stays in.
 */
async function stillStanding(events: readonly Mirror[], client: Client): Promise<Mirror[]> {
  const readers = { clock, objects: new ObjectReader(client, clock), discovery: new Discovery(client) };
  const since = clock.now();
  const isOver = async ({ target, policy }: Mirror): Promise<boolean> => {
    const { namespace, name } = target;
    const key = { resource: NAMESPACE, namespace: "", name: namespace };
    if ((await readers.objects.get(key, { since }).catch(() => undefined))?.optedOut) return true;
    const resource = await readers.discovery.resolve(target.apiVersion, target.kind);
    if (!resource?.namespaced || !isObjectName(name)) return false;
    const live = await readers.objects.get({ resource, namespace, name }, { since });
    if (!live || live.optedOut || (live.staticUid ?? live.uid) !== target.uid) return true;
    const owner = target.kind === POD.kind && (await optedOutOwnerOf(live, namespace, readers, since));
    // An owner's opt-out counts only under a policy that reads owners, and such a policy has told the owner too.
    const wasTold = ({ kind, name }: Target): boolean =>
      events.some((it) => it.policy === policy && it.target.kind === kind && it.target.name === name);
    return owner ? wasTold(owner) : false;
  };

  const kept: Mirror[] = [];
  for (const event of events) if (!(await isOver(event).catch(() => false))) kept.push(event);
  return kept;
}
