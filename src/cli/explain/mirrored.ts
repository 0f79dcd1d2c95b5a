/** `explain -n` for a tenant who may not list the source Events. It shows the mirrors that exist in their namespace. */
import { isHoldEvent, type Mirror } from "../../api/mirror.ts";
import { listOurEvents } from "../../events/store.ts";
import type { Sender } from "../../kube/client.ts";
import { paragraph, table, type Column } from "../output/layout.ts";
import { show, type Format } from "../output/show.ts";

const COLUMNS: Column<Mirror>[] = [
  { heading: "OBJECT", text: ({ target }) => `${target.kind}/${target.name}`, style: () => "green" },
  { heading: "REASON", text: ({ reason }) => reason },
  { heading: "POLICY", text: ({ policy }) => policy },
  { heading: "MESSAGE", text: ({ state }) => state.message },
];

export async function showMirrored(client: Sender, namespace: string, format: Format): Promise<void> {
  const mirrors: Mirror[] = [];
  for await (const { event } of listOurEvents(client, namespace)) if (!isHoldEvent(event)) mirrors.push(event);
  await show(
    format,
    () => mirrors.map(({ policy, target, state }) => ({ policy, outcome: "Mirrored", target, message: state.message })),
    (screen) =>
      mirrors.length > 0 ? table(COLUMNS, mirrors, screen) : paragraph(`No mirrors in namespace ${namespace}.`, screen),
    [
      `You may not list the Events that mirrors are made from, so this is what has been mirrored in ${namespace}. ` +
        `To learn what was skipped and why, ask an administrator for the output of explain -n ${namespace}.`,
    ],
  );
}
