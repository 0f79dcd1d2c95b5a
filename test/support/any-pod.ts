/** Random pods that the API server accepts, which between them set every field that `toPod` reads. */
import fc from "fast-check";

const oneOf = <T>(...values: T[]) => fc.constantFrom(...values);
/** An object with any subset of these fields. */
const some = (fields: Record<string, fc.Arbitrary<unknown>>) => fc.record(fields, { requiredKeys: [] });
const few = <T>(item: fc.Arbitrary<T>, minLength = 0) => fc.array(item, { minLength, maxLength: 2 });
const named = (prefix: string, items: object[]) => items.map((it, at) => ({ name: `${prefix}-${at}`, ...it }));

const time = oneOf("1970-01-01T00:00:00Z", "2026-03-04T12:00:00Z", "2026-03-04T12:07:31Z", "2199-01-01T00:00:00Z");
const labels = some({ app: oneOf("web", ""), "app.kubernetes.io/managed-by": oneOf("Helm", "db-operator") });
const amounts = some({ cpu: oneOf("0", "250m", "1.5"), memory: oneOf("128Mi", "1e9", "1.5Gi") });
const resources = fc.record({ requests: amounts });
const requirement = oneOf<object>(
  { key: "tier", operator: "In", values: ["a", "b"] },
  { key: "gpu", operator: "Exists" },
);

const nodeTerm = some({
  matchExpressions: few(requirement),
  matchFields: oneOf([{ key: "metadata.name", operator: "NotIn", values: ["node-2"] }]),
});
const selector = some({ matchLabels: labels, matchExpressions: few(requirement) });
const topologyKey = oneOf("kubernetes.io/hostname", "topology.kubernetes.io/zone");
const podTerm = fc.record(
  { topologyKey, labelSelector: selector, namespaces: few(oneOf("db", "shop")), namespaceSelector: selector },
  { requiredKeys: ["topologyKey"] },
);
const podAffinity = some({
  requiredDuringSchedulingIgnoredDuringExecution: few(podTerm),
  preferredDuringSchedulingIgnoredDuringExecution: few(fc.record({ weight: oneOf(1), podAffinityTerm: podTerm })),
});
const nodeAffinity = some({
  requiredDuringSchedulingIgnoredDuringExecution: fc.record({ nodeSelectorTerms: few(nodeTerm, 1) }),
  preferredDuringSchedulingIgnoredDuringExecution: few(fc.record({ weight: oneOf(1), preference: nodeTerm })),
});

const ports = oneOf<object[]>([], [{ containerPort: 80 }], [{ containerPort: 53, hostPort: 53, protocol: "UDP" }]);
const hook = { exec: { command: ["true"] } };
const lifecycle = oneOf<object>({ preStop: hook }, { postStart: hook });
const containersNamed = (prefix: string, container: fc.Arbitrary<{ ports?: object[] }>, minLength: number) =>
  few(container, minLength).map((all) =>
    // Two containers may not have the same host port.
    named(
      prefix,
      all.map((it, at) => ({ image: "example.invalid/main", ...it, ports: at === 0 ? it.ports : [] })),
    ),
  );
const sidecar = fc.record({ restartPolicy: oneOf("Always"), resources, ports, lifecycle });
const volume = oneOf<object>(
  { emptyDir: {} },
  { emptyDir: { medium: "Memory" } },
  { hostPath: { path: "/data" } },
  { configMap: { name: "settings" } },
  { persistentVolumeClaim: { claimName: "data" } },
  {
    ephemeral: {
      volumeClaimTemplate: { spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } } },
    },
  },
);

/** The test creates the PriorityClass and the RuntimeClass. */
export const CLASS_NAME = "sample";
export const OVERHEAD = { cpu: "50m" };

const spec = fc
  .tuple(
    containersNamed("main", some({ resources, ports, lifecycle }), 1),
    some({
      nodeName: oneOf("node-1"),
      initContainers: containersNamed("init", fc.oneof(some({ resources }), sidecar), 0),
      restartPolicy: oneOf("Always", "OnFailure", "Never"),
      terminationGracePeriodSeconds: oneOf(0, 600, 2 ** 33),
      activeDeadlineSeconds: oneOf(1, 86_400),
      priorityClassName: oneOf(CLASS_NAME),
      runtimeClassName: oneOf(CLASS_NAME),
      resources: oneOf({ requests: { cpu: "16", memory: "64Gi" } }),
      resourceClaims: oneOf([], [], [{ name: "gpu", resourceClaimName: "gpu" }]),
      nodeSelector: labels,
      volumes: few(volume).map((all) => named("volume", all)),
      tolerations: few(
        oneOf<object>(
          { operator: "Exists" },
          { key: "karpenter.sh/disrupted", operator: "Exists", effect: "NoSchedule" },
          { key: "team", value: "db", effect: "NoExecute" },
        ),
      ),
      affinity: some({ nodeAffinity, podAffinity, podAntiAffinity: podAffinity }),
      topologySpreadConstraints: fc
        .record({ topologyKey, labelSelector: selector }, { requiredKeys: ["topologyKey"] })
        .map((it) => [{ ...it, maxSkew: 1, whenUnsatisfiable: "DoNotSchedule" }]),
    }),
  )
  .map(([containers, others]) => ({ containers, ...others }));

const state = fc.oneof(
  fc.record({ waiting: some({ reason: oneOf("CrashLoopBackOff", "ErrImagePull", "PodInitializing") }) }),
  fc.record({ running: some({ startedAt: time }) }),
  fc.record({
    terminated: some({ exitCode: oneOf(0, 137, -1), reason: oneOf("OOMKilled", "Error"), finishedAt: time }),
  }),
);
const containerStatus = some({
  ready: oneOf(true, false, false),
  restartCount: oneOf(0, 1, 5),
  state,
  lastState: state,
  allocatedResources: amounts,
  resources,
});
const conditionOf = (type: string, reason: string) =>
  fc.record({
    type: oneOf(type),
    status: oneOf("True", "False", "Unknown", ""),
    reason: oneOf(reason, ""),
    lastTransitionTime: time,
  });
const status = fc.record({
  phase: oneOf("Pending", "Running", "Running", "Running", "Succeeded", "Failed"),
  startTime: fc.option(time),
  conditions: fc.tuple(conditionOf("Ready", "ContainersNotReady"), conditionOf("PodScheduled", "Unschedulable")),
  containerStatuses: few(containerStatus).map((all) => named("main", all)),
  initContainerStatuses: few(containerStatus).map((all) => named("init", all)),
});

const metadata = some({
  labels,
  annotations: some({
    "karpenter.sh/do-not-disrupt": oneOf("true", "2h", ""),
    "cluster-autoscaler.kubernetes.io/safe-to-evict": oneOf("false"),
    "eventmirror.dev/ignore": fc.string({ unit: "grapheme" }),
  }),
  ownerReferences: fc
    .record({ kind: oneOf("ReplicaSet", "DaemonSet"), controller: oneOf(true, true, false, undefined) })
    .map((it) => [{ ...it, apiVersion: "apps/v1", name: "owner", uid: "owner-uid" }]),
});

export const anyPod = fc.noBias(
  fc.record({
    metadata,
    spec,
    status,
    /** The grace period of a delete, if the pod is to be terminating. */
    deletedWithin: oneOf(undefined, undefined, undefined, 0, 45),
  }),
);
