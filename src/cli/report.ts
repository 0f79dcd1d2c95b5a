import { isHoldEvent, type Mirror } from "../api/mirror.ts";
import { PROGRAM } from "../api/names.ts";
import { formatTime } from "../api/source.ts";
import type { KubeconfigOptions } from "../kube/kubeconfig.ts";
import { ACTIVE_MS } from "../telemetry/activity.ts";
import { listMirrors } from "../delivery/writer.ts";
import { withCluster } from "./connect.ts";
import { EXIT } from "./errors.ts";
import { age } from "./output/age.ts";
import { jsonArray } from "./output/json.ts";
import { paragraph, table, type Column } from "./output/layout.ts";
import { withProgress } from "./output/progress.ts";
import { number, print, screenOf, type Screen } from "./output/terminal.ts";

export interface ReportFlags extends KubeconfigOptions {
  namespace?: string;
  allNamespaces?: boolean;
  output: "table" | "json";
}

/** A namespace's mirrors, the oldest reported block first. */
type Tenant = [Mirror, ...Mirror[]];

export function report(flags: ReportFlags): Promise<number> {
  return withCluster(flags, async ({ client, namespace: own }) => {
    const namespace = flags.allNamespaces ? undefined : (flags.namespace ?? own);
    const mirrors: Mirror[] = [];
    await withProgress(async (progress) => {
      for await (const { mirror } of listMirrors(client, namespace)) {
        if (!isHoldEvent(mirror)) mirrors.push(mirror);
        progress(() => `Reading mirrors: ${number(mirrors.length)}`);
      }
    });

    const nowMs = Date.now();
    const tenants = ranked(mirrors, nowMs);
    await print(
      flags.output === "json"
        ? jsonArray(tenants.flat().map((mirror) => toJson(mirror, nowMs)))
        : toTables(tenants, namespace, nowMs, screenOf(process.stdout)),
    );
    return EXIT.done;
  });
}

/** By the same rule as the metrics, so that the report and the dashboards agree. */
function isActive({ state }: Mirror, nowMs: number): boolean {
  return nowMs - state.lastMs <= ACTIVE_MS;
}

/** The reasons of the long-block alert, and a policy's own if it is named like them. An interruption is no block. */
export const BLOCKING_REASON = /Block|Drain|^ScaleDownFailed$|^Failed(Consistency|Inflight)Check$/;

function isBlocking(mirror: Mirror, nowMs: number): boolean {
  return isActive(mirror, nowMs) && BLOCKING_REASON.test(mirror.reason);
}

/** Whoever is still reported as a blocker comes first, and among those whoever was reported first. */
function ranked(mirrors: readonly Mirror[], nowMs: number): Tenant[] {
  const tenants = new Map<string, Tenant>();
  const urgency = (mirror: Mirror): number => Number(isActive(mirror, nowMs)) + Number(isBlocking(mirror, nowMs));
  const sorted = mirrors.toSorted((a, b) => urgency(b) - urgency(a) || a.state.firstMs - b.state.firstMs);
  for (const mirror of sorted) {
    if (!tenants.get(mirror.target.namespace)?.push(mirror)) tenants.set(mirror.target.namespace, [mirror]);
  }
  return [...tenants.values()];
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

function* toTables(tenants: Tenant[], namespace: string | undefined, nowMs: number, screen: Screen): Iterable<string> {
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
  const active = (tenant: Tenant): Mirror[] => tenant.filter((mirror) => isActive(mirror, nowMs));
  const distinct = (mirrors: Mirror[], of: (mirror: Mirror) => string): string[] => [...new Set(mirrors.map(of))];
  const objectOf = ({ target }: Mirror): string => `${target.kind}/${target.name}`;

  const tenantColumns: Column<Tenant>[] = [
    { heading: "NAMESPACE", text: ([{ target }]) => target.namespace },
    {
      heading: "BLOCK FIRST SEEN",
      text: ([it]) => (isBlocking(it, nowMs) ? ago(it.state.firstMs) : ""),
      style: () => "yellow",
    },
    { heading: "OBJECTS", text: (tenant) => number(distinct(active(tenant), objectOf).length) },
    { heading: "REASONS", text: (tenant) => distinct(active(tenant), ({ reason }) => reason).join(", ") || "-" },
  ];
  const mirrorColumns: Column<Mirror>[] = [
    { heading: "OBJECT", text: objectOf, style: (mirror) => (isActive(mirror, nowMs) ? "yellow" : "dim") },
    { heading: "REASON", text: ({ reason }) => reason },
    { heading: "FIRST SEEN", text: ({ state }) => ago(state.firstMs) },
    { heading: "LAST SEEN", text: ({ state }) => ago(state.lastMs) },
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
