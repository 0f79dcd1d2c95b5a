/** `holds` for a tenant who may not list Nodes. It shows what the operator's Events have told that namespace. */
import { eventUidOf } from "../../api/live-object.ts";
import type { Mirror } from "../../api/mirror.ts";
import { isObjectName } from "../../api/names.ts";
import { formatTime } from "../../api/source.ts";
import { listOurEvents } from "../../events/store.ts";
import { historiesIn, standingEvent } from "../../events/hold-events.ts";
import { endsEveryHold, isAboutIdleNodes } from "../../hold/notify/stored.ts";
import type { Client } from "../../kube/client.ts";
import { Discovery } from "../../kube/discovery.ts";
import { systemClock as clock } from "../../runtime/clock.ts";
import { ObjectReader } from "../../targets/reader.ts";
import { age } from "../../api/age.ts";
import { paragraph, table, type Column } from "../output/layout.ts";
import { show, type Format } from "../output/show.ts";
import { labelColumnsFor, namespaceLabelsOf } from "./labels.ts";
import { NO_LABELS, readNamespace } from "./namespace.ts";
import type { Question } from "./question.ts";

const IDLE_LEFT_OUT = "Holds on underused nodes are left out. To see those, add --consolidation and -n.";

/** Prints the HoldingNode Events that no HoldEnded has followed, and returns their number. */
export async function showTold(client: Client, question: Question, format: Format): Promise<number> {
  const { namespace = "", nowMs, labelColumns } = question;
  const namespaceLabels = await readNamespace(client, namespace);
  const labelled = { labelColumns, snapshot: { namespaceLabels: namespaceLabels ?? new Map() } };
  const events: Mirror[] = [];
  for await (const { event } of listOurEvents(client, namespace)) events.push(event);
  const standingEvents = [...historiesIn(events, clock.wallTime()).values()].flatMap((history) => {
    // Another policy's HoldEnded counts only if that policy watches every node.
    const stands = (event: Mirror): boolean =>
      standingEvent(history.filter((it) => it.policy === event.policy || endsEveryHold(it))) === event;
    const isAskedFor = (event: Mirror): boolean => question.consolidation === true || !isAboutIdleNodes(event);
    return history.find((it) => it.reason === "HoldingNode" && isAskedFor(it) && stands(it)) ?? [];
  });
  const told = (await stillStanding(standingEvents, client)).sort((a, b) => a.state.firstMs - b.state.firstMs);

  const columns: Column<Mirror>[] = [
    { heading: "OBJECT", text: ({ target }) => `${target.kind}/${target.name}`, style: () => "yellow" },
    ...labelColumnsFor<Mirror>(labelled, () => [namespace]),
    { heading: "HELD FOR", text: ({ state }) => age(nowMs - state.firstMs) },
    { heading: "MESSAGE", text: ({ state }) => state.message },
  ];
  await show(
    format,
    () =>
      told.map(({ target, state }) => ({
        holder: target,
        since: formatTime(state.firstMs),
        message: state.message,
        namespaceLabels: namespaceLabelsOf(labelled, namespace),
      })),
    (screen) =>
      told.length > 0
        ? table(columns, told, screen)
        : paragraph(`Nothing in ${namespace} is being told that it holds a node.`, screen),
    [
      `You may not list Nodes, so this is what event-mirror has told ${namespace}. It leaves out holds that are new or began during an opt-out. If the cluster has no holds policy, it shows nothing.`,
      ...(!question.consolidation && events.some(isAboutIdleNodes) ? [IDLE_LEFT_OUT] : []),
      ...(labelColumns.length > 0 && !namespaceLabels ? [NO_LABELS] : []),
    ],
  );
  return told.length;
}

/** Drops the Events whose object no longer exists, even if no HoldEnded says so. An object that we cannot read is kept. */
async function stillStanding(events: readonly Mirror[], client: Client): Promise<Mirror[]> {
  const [objects, discovery, since] = [new ObjectReader(client, clock), new Discovery(client), clock.now()];
  const isGone = async ({ target: { apiVersion, kind, namespace, name, uid } }: Mirror): Promise<boolean> => {
    const resource = await discovery.resolve(apiVersion, kind);
    if (!resource?.namespaced || !isObjectName(name)) return false;
    const live = await objects.get({ resource, namespace, name }, since);
    return !live || eventUidOf(live) !== uid;
  };

  const kept: Mirror[] = [];
  for (const event of events) if (!(await isGone(event).catch(() => false))) kept.push(event);
  return kept;
}
