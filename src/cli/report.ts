/** The `report` command, which lists the mirrors that are stored in the cluster. */
import { distinct, getOrCompute, groupBy } from "../api/collections.ts";
import { BUILT_IN, PDB, POD } from "../api/kinds.ts";
import { metadataOf, toLiveObject, type Metadata } from "../api/live-object.ts";
import { isHoldEvent, type Mirror } from "../api/mirror.ts";
import { PROGRAM } from "../api/names.ts";
import { formatTime } from "../api/source.ts";
import { listOurEvents } from "../events/store.ts";
import type { Sender } from "../kube/client.ts";
import { hasCode } from "../kube/errors.ts";
import type { KubeconfigOptions } from "../kube/kubeconfig.ts";
import { pages } from "../kube/list-watch.ts";
import { systemClock } from "../runtime/clock.ts";
import { isActive } from "../telemetry/activity.ts";
import { withCluster } from "./connect.ts";
import { EXIT } from "./errors.ts";
import { age } from "../api/age.ts";
import { paragraph, table, type Column } from "./output/layout.ts";
import { withProgress, type Progress } from "./output/progress.ts";
import { show, type Format } from "./output/show.ts";
import { number, warn, type Screen } from "./output/terminal.ts";

export interface ReportFlags extends KubeconfigOptions {
  namespace?: string;
  allNamespaces?: boolean;
  output: Format;
}

interface Row extends Mirror {
  /** True if the mirror reports a block by a pod that has since finished or been deleted. */
  isOver?: boolean;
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

/** With more namespaces than this, pods are listed once for the whole cluster instead of once for each namespace. */
const MAX_POD_LISTS = 10;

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

/**
 * The Event reasons that report a blocked node, as in the EventMirrorLongBlock alert. A spot interruption is not one.
 */
export const BLOCKING_REASON =
  /Block|Drain|^(ScaleDownFailed|Failed(Consistency|Inflight)Check|AwaitingPodCompletion|WaitingBeforeForceDelete)$/;

/** Karpenter's reasons, for which a block is over once the pod is terminating. Other drainers wait until it is gone. */
const KARPENTER_REASON =
  /^((Disruption|Deprovisioning)Blocked|Failed(Draining|(Consistency|Inflight)Check)|LikelyBlockingDisruption)$/;

function isCurrent(row: Row, nowMs: number): boolean {
  return isActive(row, nowMs) && !row.isOver;
}

function isBlocking(row: Row, nowMs: number): boolean {
  return isCurrent(row, nowMs) && BLOCKING_REASON.test(row.reason);
}

/**
 * Identifies the pod that a mirror is about: by uid, or for a mirror on the pod's owner, by the name in its message.
 */
function podKeyOf({ target, state }: Mirror): string | undefined {
  const id = target.kind === POD.kind ? target.uid : /^Pod (\S+): /.exec(state.message)?.[1];
  return id && target.kind !== PDB.kind ? `${target.namespace}/${id}` : undefined;
}

function keysOf(pod: Metadata): string[] {
  const { uid, staticUid } = toLiveObject(POD.kind, pod, []);
  return [pod.name, staticUid ?? uid].map((id) => `${pod.namespace ?? ""}/${id}`);
}

/**
 * A mirror on an owner stands for all of its pods, and names only one. `controllers` are the names of the controllers of
 * the namespace's unfinished pods. Kubernetes' own workloads name their children after themselves; others may not.
 */
function mayOwnAnotherPod({ target }: Mirror, controllers: ReadonlySet<string> = new Set()): boolean {
  if (target.kind === POD.kind) return false;
  if (!BUILT_IN.some(({ kind }) => kind === target.kind)) return controllers.size > 0;
  return [...controllers].some((name) => name.startsWith(target.name));
}

/** Sets `isOver` on the rows whose pod has ended. Returns false if listing pods was forbidden in some namespace. */
async function markEndedPods(client: Sender, rows: readonly Row[], progress: Progress): Promise<boolean> {
  const suspects = rows.filter((row) => isBlocking(row, systemClock.wallTime()) && podKeyOf(row));
  const namespaces = distinct(suspects.map(({ target }) => target.namespace));
  const ended = new Set(suspects.map(podKeyOf));
  const terminating = new Set<string | undefined>();
  const controllers = new Map<string | undefined, Set<string>>();
  const query = { fieldSelector: "status.phase!=Succeeded,status.phase!=Failed" };
  let count = 0;
  let hasReadAll = true;

  for (const namespace of namespaces.length > MAX_POD_LISTS ? [undefined] : namespaces) {
    try {
      for await (const { items } of pages(client, { resource: POD, namespace, query, metadataOnly: true })) {
        for (const pod of items.map(metadataOf)) {
          for (const key of keysOf(pod)) if (ended.delete(key) && pod.deletionTimestamp) terminating.add(key);
          const controller = pod.ownerReferences?.find((owner) => owner.controller);
          if (controller) getOrCompute(controllers, pod.namespace, () => new Set()).add(controller.name);
        }
        count += items.length;
        progress(() => `Reading pods: ${number(count)}`);
      }
    } catch (error) {
      if (!hasCode(error, 403)) throw error;
      hasReadAll = false;
      continue;
    }
    for (const row of suspects) {
      if (namespace && row.target.namespace !== namespace) continue;
      if (mayOwnAnotherPod(row, controllers.get(row.target.namespace))) continue;
      const key = podKeyOf(row);
      row.isOver = ended.has(key) || (terminating.has(key) && KARPENTER_REASON.test(row.reason));
    }
  }
  return hasReadAll;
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
