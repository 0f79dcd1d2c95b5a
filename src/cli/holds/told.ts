/** `holds` for a tenant who may not read Nodes. */
import type { Mirror } from "../../api/mirror.ts";
import { isObjectName } from "../../api/names.ts";
import { formatTime } from "../../api/source.ts";
import { listOurEvents } from "../../events/store.ts";
import { historiesIn, standing } from "../../hold/events.ts";
import { endsEveryHold } from "../../hold/sentence.ts";
import type { Client } from "../../kube/client.ts";
import { Discovery } from "../../kube/discovery.ts";
import { systemClock as clock } from "../../runtime/clock.ts";
import { ObjectReader } from "../../targets/reader.ts";
import { age } from "../output/age.ts";
import { paragraph, table, type Column } from "../output/layout.ts";
import { show, type Format } from "../output/show.ts";
import type { Question } from "./snapshot.ts";

/** Shows what the operator has told a namespace and not taken back, and returns how many Events that is. */
export async function showTold(client: Client, { namespace = "", nowMs }: Question, format: Format): Promise<number> {
  const events: Mirror[] = [];
  for await (const { event } of listOurEvents(client, namespace)) events.push(event);
  const standingEvents = [...historiesIn(events, clock.wallTime()).values()].flatMap((history) => {
    // A narrow policy's end says nothing of another's hold, but an end does close what a renamed policy began.
    const stands = (event: Mirror): boolean =>
      standing(history.filter((it) => it.policy === event.policy || endsAll(it))) === event;
    return history.find((it) => it.reason === "HoldingNode" && stands(it)) ?? [];
  });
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
      `You may not list Nodes, so this is what event-mirror has told ${namespace}. It leaves out holds that are new or began during an opt-out, and all if the cluster has no holds policy.`,
    ],
  );
  return told.length;
}

function endsAll({ reason, state }: Mirror): boolean {
  return reason === "HoldEnded" && endsEveryHold(state.message);
}

/** What is gone holds nothing, also if no operator has said so yet. What we cannot read stays in. */
async function stillStanding(events: readonly Mirror[], client: Client): Promise<Mirror[]> {
  const [objects, discovery, since] = [new ObjectReader(client, clock), new Discovery(client), clock.now()];
  const isGone = async ({ target: { apiVersion, kind, namespace, name, uid } }: Mirror): Promise<boolean> => {
    const resource = await discovery.resolve(apiVersion, kind);
    if (!resource?.namespaced || !isObjectName(name)) return false;
    const live = await objects.get({ resource, namespace, name }, { since });
    return (live?.staticUid ?? live?.uid) !== uid;
  };

  const kept: Mirror[] = [];
  for (const event of events) if (!(await isGone(event).catch(() => false))) kept.push(event);
  return kept;
}
