/** The `report` command, which lists the mirrors that are stored in the cluster. */
import { distinct, groupBy } from "../api/collections.ts";
import { isHoldEvent, type Mirror } from "../api/mirror.ts";
import { PROGRAM } from "../api/names.ts";
import { formatTime } from "../api/source.ts";
import { listOurEvents } from "../events/store.ts";
import type { KubeconfigOptions } from "../kube/kubeconfig.ts";
import { systemClock } from "../runtime/clock.ts";
import { isActive } from "../telemetry/activity.ts";
import { withCluster } from "./connect.ts";
import { EXIT } from "./errors.ts";
import { age } from "../api/age.ts";
import { paragraph, table, type Column } from "./output/layout.ts";
import { withProgress } from "./output/progress.ts";
import { show, type Format } from "./output/show.ts";
import { number, warn, type Screen } from "./output/terminal.ts";
import { isBlocking, isCurrent, markEndedPods, type Row } from "./report-blocks.ts";

export interface ReportFlags extends KubeconfigOptions {
  namespace?: string;
  allNamespaces?: boolean;
  output: Format;
}

/** A namespace's mirrors, the oldest reported block first. */
type Tenant = [Row, ...Row[]];

interface View {
  /** Undefined for all namespaces. */
  namespace?: string;
  nowMs: number;
  isWide: boolean;
}

const WIDE_COLUMNS: Column<Row>[] = [
  { heading: "COUNT", text: ({ state }) => number(state.count) },
  { heading: "TYPE", text: ({ type }) => type },
  { heading: "FROM", text: ({ component }) => component },
  { heading: "POLICY", text: ({ policy }) => policy },
  { heading: "EVENT", text: ({ name }) => name },
];

export function report(flags: ReportFlags): Promise<number> {
  return withCluster(flags, async ({ client, namespace: own }) => {
    const namespace = flags.allNamespaces ? undefined : (flags.namespace ?? own);
    const mirrors: Row[] = [];
    const hasReadPods = await withProgress(async (progress) => {
      for await (const { event: mirror } of listOurEvents(client, namespace)) {
        if (!isHoldEvent(mirror)) mirrors.push(mirror);
        progress(() => `Reading mirrors: ${number(mirrors.length)}`);
      }
      return markEndedPods(client, mirrors, progress);
    });
    if (!hasReadPods)
      warn("note", "You may not list pods, so a pod shown as a blocker may have finished or been deleted.");

    const nowMs = systemClock.wallTime();
    const tenants = ranked(mirrors, nowMs);
    await show(
      flags.output,
      () => tenants.flat().map((mirror) => toJson(mirror, nowMs)),
      (screen) => toTables(tenants, { namespace, nowMs, isWide: flags.output === "wide" }, screen),
    );
    return EXIT.done;
  });
}

/** Groups the mirrors by namespace. Current blocks come first, and among them the oldest. */
function ranked(mirrors: readonly Row[], nowMs: number): Tenant[] {
  const urgency = (mirror: Row): number => Number(isCurrent(mirror, nowMs)) + Number(isBlocking(mirror, nowMs));
  const sorted = mirrors.toSorted((a, b) => urgency(b) - urgency(a) || a.state.firstMs - b.state.firstMs);
  return [...groupBy(sorted, ({ target }) => target.namespace).values()];
}

function toJson(mirror: Mirror, nowMs: number): object {
  const { name, target, policy, component, type, reason, state } = mirror;
  return {
    mirror: { namespace: target.namespace, name },
    target,
    policy,
    component,
    type,
    reason,
    message: state.message,
    count: state.count,
    firstSeen: formatTime(state.firstMs),
    lastSeen: formatTime(state.lastMs),
    active: isActive(mirror, nowMs),
  };
}

function* toTables(tenants: Tenant[], { namespace, nowMs, isWide }: View, screen: Screen): Iterable<string> {
  const seeHolds = `To see what holds a node now: ${PROGRAM} holds ${namespace ? `-n ${namespace}` : "-A"}`;
  if (tenants.length === 0) {
    const where = namespace ? `namespace ${namespace}` : "any namespace";
    yield* paragraph(
      `No mirrors in ${where}. That does not prove that nothing there holds a node. ${seeHolds}`,
      screen,
    );
    return;
  }

  const ago = (ms: number): string => (ms > 0 ? age(nowMs - ms) : "");
  const active = (tenant: Tenant): Mirror[] => tenant.filter((mirror) => isCurrent(mirror, nowMs));
  const objectOf = ({ target }: Mirror): string => `${target.kind}/${target.name}`;

  const tenantColumns: Column<Tenant>[] = [
    { heading: "NAMESPACE", text: ([{ target }]) => target.namespace },
    {
      heading: "BLOCK FIRST SEEN",
      text: ([it]) => (isBlocking(it, nowMs) ? ago(it.state.firstMs) : ""),
      style: () => "yellow",
    },
    { heading: "OBJECTS", text: (tenant) => number(distinct(active(tenant).map(objectOf)).length) },
    { heading: "REASONS", text: (tenant) => distinct(active(tenant).map(({ reason }) => reason)).join(", ") || "-" },
  ];
  const mirrorColumns: Column<Row>[] = [
    { heading: "OBJECT", text: objectOf, style: (mirror) => (isCurrent(mirror, nowMs) ? "yellow" : "dim") },
    { heading: "REASON", text: ({ reason, isOver }) => (isOver ? `${reason} (pod ended)` : reason) },
    { heading: "FIRST SEEN", text: ({ state }) => ago(state.firstMs) },
    { heading: "LAST SEEN", text: ({ state }) => ago(state.lastMs) },
    ...(isWide ? WIDE_COLUMNS : []),
    { heading: "MESSAGE", text: ({ state }) => state.message },
  ];

  if (!namespace) {
    yield* table(tenantColumns, tenants, screen);
    yield "";
    mirrorColumns.unshift({ heading: "NAMESPACE", text: ({ target }) => target.namespace });
  }
  yield* table(mirrorColumns, tenants.flat(), screen);

  if (!namespace && tenants.some(([first]) => isBlocking(first, nowMs))) {
    yield "";
    yield* paragraph(`A block may have come and gone, on a node that nobody wants removed. ${seeHolds}`, screen, "dim");
  }
}
