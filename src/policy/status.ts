import { randomBytes } from "node:crypto";
import type { CoreV1Event, V1Condition } from "@kubernetes/client-node";
import pRetry from "p-retry";
import { READY_REASONS, type Readiness } from "../api/conditions.ts";
import { EVENT } from "../api/kinds.ts";
import { MANAGED_BY_LABEL, POLICIES, POLICY_API_VERSION, POLICY_KIND, PROGRAM } from "../api/names.ts";
import type { PolicyStatus, StoredPolicy } from "../api/policy-schema.ts";
import { formatTime } from "../api/source.ts";
import type { Wire } from "../api/wire.ts";
import type { Sender } from "../kube/client.ts";
import { hasCode } from "../kube/errors.ts";

type Identity = StoredPolicy["metadata"];

export function readyCondition(status: PolicyStatus): NonNullable<PolicyStatus["conditions"]>[number] | undefined {
  return status.conditions?.find(({ type }) => type === "Ready");
}

export function withReadiness(
  status: PolicyStatus,
  generation: number,
  readiness: Readiness,
  nowMs: number,
): PolicyStatus {
  const previous = readyCondition(status);
  const isReady = READY_REASONS[readiness.reason];
  const lastTransitionTime = previous?.status === isReady ? previous.lastTransitionTime : formatTime(nowMs);
  return {
    ...status,
    observedGeneration: generation,
    conditions: [
      {
        type: "Ready",
        status: isReady,
        ...readiness,
        observedGeneration: generation,
        lastTransitionTime,
      } satisfies Wire<V1Condition>,
    ],
  };
}

/** Returns false if the policy was changed or deleted after we read it. */
export async function writeStatus(
  client: Sender,
  { name, resourceVersion }: Identity,
  status: PolicyStatus,
): Promise<boolean> {
  const body = { metadata: { resourceVersion }, status };
  try {
    await client.send({ verb: "patch", resource: POLICIES, name, subresource: "status", body });
    return true;
  } catch (error) {
    if (hasCode(error, 404, 409)) return false;
    throw error;
  }
}

/** Writes an Event on the policy about its new Ready reason. Events about cluster-scoped objects go in `default`. */
export async function announce(
  client: Sender,
  { name, uid }: Identity,
  readiness: Readiness,
  nowMs: number,
  signal: AbortSignal,
): Promise<void> {
  const now = formatTime(nowMs);
  const body: Wire<CoreV1Event> = {
    apiVersion: "v1",
    kind: "Event",
    metadata: { name: `${name}.${randomBytes(8).toString("hex")}`, labels: { [MANAGED_BY_LABEL]: PROGRAM } },
    involvedObject: { apiVersion: POLICY_API_VERSION, kind: POLICY_KIND, name, uid },
    type: READY_REASONS[readiness.reason] === "True" ? "Normal" : "Warning",
    ...readiness,
    source: { component: PROGRAM },
    reportingComponent: PROGRAM,
    count: 1,
    firstTimestamp: now,
    lastTimestamp: now,
  };
  await pRetry(
    () =>
      client.send({ verb: "create", resource: EVENT, namespace: "default", body }).catch((error: unknown) => {
        // A 409 means that an earlier attempt succeeded.
        if (!hasCode(error, 409)) throw error;
      }),
    { retries: 3, minTimeout: 250, randomize: true, signal, shouldRetry: ({ error }) => !hasCode(error, 403, 422) },
  );
}
