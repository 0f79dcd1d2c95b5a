import assert from "node:assert/strict";
import { appendFileSync, cpSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import { afterEach, describe, test, type TestContext } from "node:test";
import { stringify } from "yaml";
import { controlPlaneBinaries } from "../../scripts/lib/binaries.ts";
import { OperatorProcess } from "../../scripts/lib/operator.ts";
import { output, run, scratchFolder } from "../../scripts/lib/processes.ts";
import { labelNameOf } from "../../src/api/names.ts";
import { anEvent, aPod, aPolicy, blockedBy, eventually, outcomeOf, useCluster } from "../support/cluster.ts";
import { CHART, Helm, objectsIn } from "../support/helm.ts";
import { helmProgram, SKIP_IF_QUICK } from "../support/programs.ts";

const READY_MADE = readdirSync("manifests/policies").map((file) => path.basename(file, ".yaml"));
const AUTO_MODE = "eks-auto-mode/compute";
const UNGUARDED = [
  AUTO_MODE,
  "custom-scheduledevents-consolidated-plugin-monitor",
  "custom-scheduledevents-consolidated-preempt-plugin-monitor",
  "aks-node-termination-handler",
  "eks-node-monitoring-agent",
  "custom-plugin-gpu-count",
  "custom-plugin-xid-error",
  "custom-plugin-nvlink-status",
  "amdgpu-custom-plugin-monitor",
  "kernel-monitor",
];
const HELM_LABELS = /^(helm\.sh\/chart|app\.kubernetes\.io\/(instance|version|managed-by))$/;

const overriding = (overrides: object) => ({ policies: { overrides } });
const inPilot = { key: "kubernetes.io/metadata.name", operator: "In", values: ["shop", "data"] };
const pilotWith = (spec: object) => {
  const override = { ...spec, target: { namespaceSelector: { matchExpressions: [inPilot] } } };
  return overriding({ karpenter: override, "node-holds": override });
};
const PILOT = pilotWith({ dryRun: true });

const read = (file: string) => objectsIn(readFileSync(file, "utf8"));
const ofKind = <T extends { kind: string }>(objects: T[], kind: string) =>
  objects.find((object) => object.kind === kind) ?? assert.fail(`no ${kind}`);

async function kustomize(folder: string) {
  return objectsIn(await output(path.join(await controlPlaneBinaries(), "kubectl"), ["kustomize", folder]));
}

/** By kind and name, without the labels that only a release has. The guard's table is compared as data. */
function comparable(objects: ReturnType<typeof objectsIn>) {
  const text = JSON.stringify(objects, (key, value) => {
    if (HELM_LABELS.test(key) || (key === "labels" && Object.keys(value).length === 0)) return undefined;
    return value?.name === "trusted" ? JSON.parse(value.expression.replaceAll("'", '"')) : value;
  });
  const plain: typeof objects = JSON.parse(text);
  return Object.fromEntries(plain.map((object) => [`${object.kind}/${object.metadata.name}`, object]));
}

for (const major of [3, 4] as const) {
  const { file, skip } = await helmProgram(major);

  describe(`Helm ${major} renders`, { skip }, () => {
    const helm = new Helm(file);

    test("a chart that passes its lint", async () => {
      assert.match(await helm.run(`lint --strict --kube-version=1.34.0 ${CHART}`), /0 chart\(s\) failed/);
    });

    test("the plain manifests, with the forgery guard and the Prometheus Operator's objects", async () => {
      const on = { enabled: true };
      const values = { policies: { readyMade: [] }, forgeryGuard: on, serviceMonitor: on, prometheusRule: on };
      const plain = [
        ...(await kustomize("manifests")).filter(({ kind }) => kind !== "Namespace"),
        ...(await kustomize("manifests/prometheus")),
        ...read("manifests/forgery-guard.yaml"),
      ];

      assert.deepEqual(comparable(await helm.render(values)), comparable(plain));
    });

    test("the Deployment that the Datadog patch gives", async () => {
      const folder = scratchFolder();
      for (const name of ["crds", "manifests"]) cpSync(name, path.join(folder, name), { recursive: true });
      const patch = "patches: [{path: datadog/annotations.yaml}]\n";
      appendFileSync(path.join(folder, "manifests", "kustomization.yaml"), patch);

      const patched = ofKind(await kustomize(path.join(folder, "manifests")), "Deployment");

      assert.deepEqual(ofKind(await helm.render({ datadog: { enabled: true } }), "Deployment").spec, patched.spec);
    });

    test("every ready-made policy as its file has it, {{message}} included", async () => {
      const rendered = await helm.render({ policies: { readyMade: READY_MADE } });

      assert.deepEqual(
        rendered.filter(({ kind }) => kind === "EventMirrorPolicy").map(({ metadata, spec }) => [metadata.name, spec]),
        READY_MADE.flatMap((name) => read(`manifests/policies/${name}.yaml`)).map((p) => [p.metadata.name, p.spec]),
      );
    });

    test("no ready-made policy that admits a sender of EKS Auto Mode or AKS, while the guard does not cover it", async () => {
      const componentsWith = async (forgeryGuard: object): Promise<(string[] | undefined)[]> =>
        (await helm.render({ policies: { readyMade: READY_MADE }, forgeryGuard }))
          .filter(({ kind }) => kind === "EventMirrorPolicy")
          .map(({ spec }) => spec.source?.components);
      const all = await componentsWith({ enabled: false });
      for (const name of UNGUARDED) assert.ok(all.flat().includes(name), `no policy lists ${name}`);

      for (const listed of [[], [AUTO_MODE], UNGUARDED]) {
        const trusted = Object.fromEntries(listed.map((name) => [name, ["its-user"]]));
        assert.deepEqual(
          await componentsWith({ enabled: true, trusted }),
          all.map((components) => components?.filter((name) => listed.includes(name) || !UNGUARDED.includes(name))),
        );
      }
    });

    test("nothing from a custom policy with a bare holds", async () => {
      const policies = { custom: { bare: { holds: null } } };
      await assert.rejects(helm.render({ policies }), /policies.custom.bare.holds has no value/);
    });

    test("nothing from a policy that would be left with no component, and so admit all", async () => {
      const chart = path.join(scratchFolder(), "chart");
      cpSync(CHART, chart, { recursive: true });
      const policy = aPolicy("auto", { source: { components: [AUTO_MODE] } });
      writeFileSync(path.join(chart, "files", "policies", "auto.yaml"), stringify(policy));
      const values = { policies: { readyMade: ["auto"] }, forgeryGuard: { enabled: true } };

      await assert.rejects(helm.run(`template ${chart} --kube-version=1.34.0`, values), /"auto" hears only eks-auto/);
    });

    test("the image, resources, scheduling and annotations that the values give", async () => {
      const digest = `sha256:${"0".repeat(64)}`;
      const scheduling = {
        priorityClassName: "platform",
        imagePullSecrets: [{ name: "pull" }],
        nodeSelector: { "kubernetes.io/os": "linux", pool: "system" },
        tolerations: [{ key: "CriticalAddonsOnly", operator: "Exists" }],
        affinity: { podAntiAffinity: {} },
        topologySpreadConstraints: [{ topologyKey: "zone", maxSkew: 1, whenUnsatisfiable: "DoNotSchedule" }],
      };
      const templateOf = async (values: object) => ofKind(await helm.render(values), "Deployment").spec.template;

      const { metadata, spec } = await templateOf({
        ...scheduling,
        image: { repository: "example.invalid:5000/em", tag: "ignored", digest, pullPolicy: "Always" },
        resources: { limits: { memory: "1Gi" } },
        podLabels: { team: "platform", "app.kubernetes.io/name": "not-the-selector's" },
        podAnnotations: { note: "mine" },
        extraArgs: ["--qps=50"],
        datadog: { enabled: true },
      });

      assert.deepEqual(spec, { ...spec, ...scheduling });
      const [{ image, imagePullPolicy, resources, args }] = spec.containers;
      assert.deepEqual([image, imagePullPolicy], [`example.invalid:5000/em@${digest}`, "Always"]);
      assert.equal(resources.limits.memory, "1Gi");
      assert.equal(args.at(-1), "--qps=50");
      assert.deepEqual(metadata, {
        labels: { team: "platform", "app.kubernetes.io/name": "event-mirror" },
        annotations: {
          note: "mine",
          ...read("manifests/datadog/annotations.yaml")[0].spec.template.metadata.annotations,
        },
      });
      assert.equal((await templateOf({ image: { tag: "v2" } })).spec.containers[0].image, "event-mirror:v2");
    });

    const monitoring = async (values: object, monitors: object = {}, flags?: string) => {
      const datadog = { monitors: { enabled: true, notify: ["@platform"], ...monitors } };
      const objects = await helm.render({ prometheusRule: { enabled: true }, datadog, ...values }, flags);
      return {
        args: ofKind(objects, "Deployment").spec.template.spec.containers[0].args,
        rules: JSON.stringify(ofKind(objects, "PrometheusRule").spec),
        monitors: objects.filter(({ kind }) => kind === "DatadogMonitor"),
      };
    };

    test("the alerts and the monitors on holds, with the thresholds and the links that the values give", async () => {
      const monitors = ["deadline-near", "long-hold", "long-wait"].map((file) => {
        const { name, type, query, message, tags, options } = read(`manifests/datadog/${file}-monitor.json`)[0];
        return {
          ...{ name, type, tags: [...tags, "generated:kubernetes"], query, message: `${message} @platform` },
          options: {
            thresholds: { critical: String(options.thresholds.critical) },
            onMissingData: "resolve",
            requireFullWindow: options.require_full_window,
            newGroupDelay: 0,
            includeTags: true,
          },
        };
      });
      const changed = (text: string) =>
        text
          .replaceAll("14400", "2592000")
          .replaceAll("+ 3600", "+ 5400")
          .replaceAll("-3600", "-5400")
          .replaceAll("43200", "60")
          .replaceAll("docs/", "https://example.com/em/docs/");

      const usual = await monitoring({});
      const given = await monitoring({
        thresholds: { longHold: "720h", deadlineNear: "90m", longWait: "1m" },
        runbookBaseUrl: "https://example.com/em/",
      });

      assert.deepEqual(
        usual.monitors.map(({ spec }) => spec),
        monitors,
      );
      assert.deepEqual(
        given.monitors.map(({ spec }) => spec),
        JSON.parse(changed(JSON.stringify(monitors))),
      );
      assert.equal(given.rules, changed(usual.rules));
      // As after `--reuse-values` from a chart that had none of these.
      assert.deepEqual(await monitoring({ thresholds: null, namespaceLabels: null, runbookBaseUrl: null }), usual);
    });

    test("namespaceLabels in the flag, on the alerts and in monitors by team, spelt as the operator spells them", async () => {
      const keys = ["example.com/ownerTeam", "tier"];
      const [team, tier] = keys.map(labelNameOf);
      const handle = `@slack-{{${team}.name}}`;

      const { args, rules, monitors } = await monitoring(
        { namespaceLabels: keys },
        { notifyTeam: [handle], namespace: "datadog" },
        "--namespace=platform --kube-version=1.34.0",
      );

      assert.equal(args.at(-1), "--namespace-labels=example.com/ownerTeam,tier");
      assert.equal(
        rules,
        (await monitoring({})).rules
          .replaceAll("label_team)", `${team}, ${tier})`)
          .replaceAll("label_team!", `${team}!`)
          .replaceAll('"namespace":"event-mirror"', '"namespace":"platform"'),
      );
      const seen = monitors.map(({ metadata, spec: { query, message } }) => [
        `${metadata.namespace}/${metadata.name}`,
        query.match(/!?label_[^,]*/g)?.join(" "),
        message.split(" ").at(-1),
      ]);
      assert.deepEqual(seen, [
        ...["deadline-near", "long-hold"].flatMap((name) => [
          [`datadog/event-mirror-${name}`, `!${team}:*`, "@platform"],
          [`datadog/event-mirror-${name}-by-team`, `${team}:* ${team}`, handle],
        ]),
        ["datadog/event-mirror-long-wait", undefined, "@platform"],
      ]);
    });

    test("both default policies, and standing warnings from one value", async () => {
      const flags = "--kube-version=1.34.0 --set=policies.overrides.node-holds.holds.allNodes=true";
      const policies = (await helm.render({}, flags)).filter(({ kind }) => kind === "EventMirrorPolicy");

      assert.deepEqual(
        policies.map(({ metadata, spec }) => [metadata.name, spec.holds]),
        [
          ["karpenter", undefined],
          ["node-holds", { allNodes: true, states: ["Draining", "Drifted", "Cordoned", "Expiring", "Underutilized"] }],
        ],
      );
    });

    test("an override merged over its policy: false, an empty list and null all count", async () => {
      const specsWith = async (overrides: object) =>
        (await helm.render({ policies: { readyMade: ["node-termination", "kyverno", "drains"], overrides } }))
          .filter(({ kind }) => kind === "EventMirrorPolicy")
          .map(({ spec }) => spec);
      const [termination, kyverno, drains] = await specsWith({});
      const mirror = { message: "{{reason}}: {{message}}", repeatEvery: "10m" };

      const merged = await specsWith({
        "node-termination": { dryRun: true, source: { kinds: [], when: null }, mirror: { ...mirror, type: null } },
        kyverno: { suspend: null, find: { related: false, podsOnNode: {} }, target: { kinds: ["Pod"] } },
        drains: null,
      });

      const { when, ...source } = termination.source;
      assert.ok(when);
      assert.deepEqual(merged, [
        { ...termination, dryRun: true, source: { ...source, kinds: [] }, mirror },
        { ...kyverno, find: { related: false, presets: [], podsOnNode: {} }, target: { kinds: ["Pod"] } },
        drains,
      ]);
    });

    test("a guard that follows the overrides, and changes no policy while it only warns", async () => {
      const source = { namespaces: ["default", "karpenter"], components: ["mine", AUTO_MODE] };
      const render = async (actions: string[]) => {
        const forgeryGuard = { enabled: true, namespaces: ["default"], actions };
        const objects = await helm.render({ forgeryGuard, policies: { overrides: { karpenter: { source } } } });
        const { validationActions, matchResources } = ofKind(objects, "ValidatingAdmissionPolicyBinding").spec;
        assert.deepEqual(validationActions, actions);
        assert.deepEqual(matchResources.namespaceSelector.matchExpressions[0].values, source.namespaces);
        return ofKind(objects, "EventMirrorPolicy").spec.source.components;
      };

      assert.deepEqual(await render(["Deny", "Audit"]), ["mine"]);
      assert.deepEqual(await render(["Warn", "Audit"]), source.components);
    });

    test("commonLabels on the pods and every object but the CRD, and nowhere else", async () => {
      const on = { enabled: true };
      const everything = {
        ...{ forgeryGuard: on, prometheusRule: on, datadog: { monitors: on }, policies: { custom: { mine: {} } } },
        serviceMonitor: { ...on, labels: { tier: "its-own" } },
        networkPolicy: { ...on, metricsFrom: [{ podSelector: {} }] },
        podLabels: { tier: "its-own" },
      };
      const labels = { team: "123", tier: "common", empty: "" };

      const labelled = await helm.render({ ...everything, commonLabels: { ...labels, "app.kubernetes.io/name": "x" } });

      const expected = await helm.render(everything);
      for (const { kind, metadata } of [...expected, ofKind(expected, "Deployment").spec.template]) {
        if (kind !== "CustomResourceDefinition") metadata.labels = { ...labels, ...metadata.labels };
      }
      assert.deepEqual(labelled, expected);
    });

    test("no ServiceAccount, roles or budget where they are turned off", async () => {
      const off = { create: false };
      const objects = await helm.render({ serviceAccount: off, rbac: off, podDisruptionBudget: { enabled: false } });

      assert.deepEqual(objects.map(({ kind }) => kind).sort(), [
        "CustomResourceDefinition",
        "Deployment",
        "EventMirrorPolicy",
        "EventMirrorPolicy",
      ]);
    });

    test("the same with no cluster when told that the CRD is served, as Argo CD tells it", async () => {
      const flags = "--namespace=event-mirror --kube-version=1.34.0 --api-versions=eventmirror.dev/v1alpha1";

      assert.deepEqual(await helm.render(PILOT, flags), await helm.render(PILOT));
    });

    test("nothing from wrong values, and says which is wrong", async () => {
      for (const [values, error] of [
        [{ replica: 1 }, /replica/],
        [{ thresholds: { longHold: "1d" } }, /longHold/],
        [{ namespaceLabels: ["team,owner"] }, /namespaceLabels/],
        [{ namespaceLabels: ["a.b", "a-b"] }, /both be label_a_b/],
        [{ runbookBaseUrl: "wiki/event-mirror" }, /runbookBaseUrl/],
        [{ datadog: { monitors: { enabled: true, notifyTeam: ["@team"] } } }, /needs namespaceLabels/],
        [{ image: { digest: "latest" } }, /digest/],
        [{ image: { repository: "example.invalid/em:1" } }, /repository/],
        [{ extraTargets: [{ apiGroup: "", resources: ["secrets"] }] }, /extraTargets/],
        [{ extraTargets: [{ apiGroup: "", resources: ["*"] }] }, /extraTargets/],
        [{ policies: { readyMade: ["carpenter"] } }, /no policy "carpenter". Choose from: .*karpenter/],
        [{ policies: { readyMade: ["drains"], custom: { drains: {} } } }, /"drains" is in both/],
        [{ policies: { custom: { mine: { spec: {} } } } }, /spec/],
        [overriding({ drains: { dryRun: true } }), /overrides.drains: "drains" is not in policies.readyMade/],
        [overriding({ karpenter: { dryrun: true } }), /overrides.karpenter: there is no field "dryrun".*dryRun/],
        [overriding({ karpenter: { spec: { dryRun: true } } }), /there is no field "spec"/],
        [overriding({ karpenter: { find: { patterns: [{ regexp: "" }] } } }), /patterns\[0\]: there is no field/],
        [overriding({ karpenter: { source: { reasons: { a: "b" } } } }), /source.reasons must be of type array/],
        [overriding({ "node-holds": { holds: null } }), /overrides.node-holds.holds must be a map/],
        [{ forgeryGuard: { enabled: true, actions: ["Deny", "Warn"] } }, /both Deny and Warn/],
        [{ forgeryGuard: { actions: [] } }, /actions/],
        [{ serviceAccount: { name: "it's" } }, /serviceAccount/],
        [{ extraEnv: [{ name: "PORT", value: 1 }] }, /extraEnv/],
        [{ rbac: { create: false }, extraTargets: [{ apiGroup: "", resources: ["services"] }] }, /rbac.create/],
        [{ networkPolicy: { enabled: true }, datadog: { enabled: true } }, /networkPolicy.metricsFrom/],
      ] as const) {
        await assert.rejects(helm.render(values), error);
      }
      await assert.rejects(helm.render({ forgeryGuard: { enabled: true } }, "--kube-version=1.29.4"), /needs .* 1.30/);
    });
  });

  describe(`Helm ${major} on a cluster`, { skip: skip || (major === 3 && SKIP_IF_QUICK) }, () => {
    // An API server that has peers waits 5 s before it serves a new CRD.
    const cluster = useCluster({ install: false, flags: ["--apiserver-count=2"] });
    // Not the default, to show that nothing relies on it.
    const namespace = "platform";
    const helm = (command: string, values?: object) =>
      new Helm(file, cluster.plane.kubeconfig).run(`${command} --namespace=${namespace}`, values);
    const get = async (what: string) => JSON.parse(await cluster.kubectl(`get ${what} -n ${namespace} -o json`));
    const policyNames = async () => (await cluster.kubectl("get emp -o name")).match(/(?<=\/).+/g) ?? [];
    const custom = {
      services: { target: { kinds: ["Service"] }, mirror: { message: "The platform reports: {{message}}" } },
    };
    const extraTargets = [{ apiGroup: "", resources: ["services"] }];
    const values = { policies: { custom }, extraTargets };

    /** As the Deployment would run it: under its ServiceAccount and with its arguments, though on loopback. */
    async function replica(t: TestContext) {
      const { serviceAccountName, containers } = (await get("deployment event-mirror")).spec.template.spec;
      const [command, ...flags] = containers[0].args;
      assert.equal(command, "run");
      const token = await cluster.plane.tokenFor(namespace, serviceAccountName);
      const operator = new OperatorProcess(cluster.plane.writeKubeconfig({ user: { token }, namespace }), flags);
      t.after(() => operator.stop());
      await operator.ready();
      assert.match(operator.address("metrics"), /^127\.0\.0\.1:/);
      return operator;
    }

    /** There is no kubelet, so nothing else would report the rollout that `--wait` waits for. */
    async function reportRollout() {
      const status = {
        observedGeneration: 1,
        replicas: 2,
        updatedReplicas: 2,
        readyReplicas: 2,
        availableReplicas: 2,
        conditions: [
          { type: "Available", status: "True" },
          { type: "Progressing", status: "True", reason: "NewReplicaSetAvailable" },
        ],
      };
      const patch = `patch deployment event-mirror -n ${namespace} --subresource=status --type=merge`;
      await eventually(() => cluster.kubectl(`${patch} -p ${JSON.stringify({ status })}`), 60_000, 500);
    }

    async function install(chosen?: object) {
      // Helm 3 waits for the CRD in any case, and its --wait would want a ReplicaSet too.
      const wait = major === 4 ? " --wait" : "";
      const [notes] = await Promise.all([
        helm(`install event-mirror ${CHART} --create-namespace${wait}`, chosen),
        reportRollout(),
      ]);
      return notes;
    }

    const deleteCrd = () => cluster.kubectl("delete -f crds --ignore-not-found");

    // The CRD may stay, which saves the wait for it.
    afterEach(async () => {
      await helm("uninstall event-mirror --ignore-not-found");
      if (await cluster.kubectl("get crd -o name")) await cluster.kubectl("delete emp --all");
      // Or the next operator would wait for it to run out.
      await cluster.kubectl(`delete lease event-mirror -n ${namespace} --ignore-not-found`);
      // The forgery guard outlives its objects by a moment.
      await eventually(() => cluster.api.create(anEvent("")));
      await cluster.clearEvents();
    });

    test("one install on a cluster without the CRD gives two replicas and two policies", async () => {
      await deleteCrd();

      const notes = await install();

      assert.equal((await get("deployment event-mirror")).spec.replicas, 2);
      assert.deepEqual(await policyNames(), ["karpenter", "node-holds"]);
      assert.doesNotMatch(notes, /WARNING/);
    });

    test("the pod is admitted under restricted", async () => {
      await install();
      await cluster.kubectl(`label namespace ${namespace} pod-security.kubernetes.io/enforce=restricted`);
      const { metadata, spec } = (await get("deployment event-mirror")).spec.template;
      const pod = { apiVersion: "v1", kind: "Pod", metadata: { ...metadata, namespace, name: "replica" }, spec };
      const asAnyUser = { ...pod, spec: { ...spec, securityContext: {} } };

      await eventually(() =>
        assert.rejects(cluster.kubectl("create --dry-run=server -f -", JSON.stringify(asAnyUser)), /PodSecurity/),
      );
      assert.ok((await cluster.api.create(pod)).metadata.uid);
    });

    test("the operator leads and mirrors with the chart's RBAC and arguments", async (t) => {
      await install({ namespaceLabels: ["team"] });
      const operator = await replica(t);
      const pod = await cluster.pod();

      await cluster.block(pod);

      await cluster.mirrorOn(pod, { message: `${blockedBy(pod)} [Node node-1]` });
      await cluster.readiness(aPolicy("karpenter"), "Active");
      await cluster.readiness(aPolicy("node-holds"), "Active");
      assert.ok((await get("lease event-mirror")).spec.holderIdentity);
      assert.equal(await operator.metric("api_requests_total", { code: "403" }), 0);
    });

    test("a pilot on two namespaces starts as a dry run, and is turned on from the values", async (t) => {
      const extraArgs = ["--log-level=debug"];
      assert.match(await install({ ...PILOT, extraArgs }), /The policy node-holds is a dry run/);
      const operator = await replica(t);
      await cluster.kubectl("create namespace shop");
      const [inside, outside] = [await cluster.api.create(aPod("shop", "web")), await cluster.pod()];
      await cluster.readiness(aPolicy("node-holds"), "DryRun");
      await outcomeOf(operator, await cluster.block(inside), "DryRun");
      assert.deepEqual(await cluster.api.mirrors(), []);

      await helm(`upgrade event-mirror ${CHART}`, { ...pilotWith({}), extraArgs });

      await cluster.mirrorOn(inside);
      await cluster.readiness(aPolicy("node-holds"), "Active");
      await outcomeOf(operator, await cluster.block(outside), "NotSelected");
    });

    test("the pod takes the given account, security contexts and variables, and the rights follow", async (t) => {
      const annotations = { "example.com/role": "mirror" };
      const extraEnv = [
        { name: "EVENT_MIRROR_QPS", value: "50" },
        { name: "NODE", valueFrom: { fieldRef: { apiVersion: "v1", fieldPath: "spec.nodeName" } } },
      ];
      await install({
        extraEnv,
        commonLabels: { team: "platform" },
        serviceAccount: { name: "123", annotations },
        podSecurityContext: { runAsUser: null, runAsGroup: null, fsGroup: 2000 },
        securityContext: { readOnlyRootFilesystem: false },
        podDisruptionBudget: { enabled: false },
      });

      const { securityContext, containers } = (await get("deployment event-mirror")).spec.template.spec;
      assert.deepEqual(securityContext, {
        runAsNonRoot: true,
        fsGroup: 2000,
        seccompProfile: { type: "RuntimeDefault" },
      });
      assert.deepEqual(containers[0].securityContext, {
        allowPrivilegeEscalation: false,
        readOnlyRootFilesystem: false,
        capabilities: { drop: ["ALL"] },
      });
      assert.deepEqual(containers[0].env, extraEnv);
      assert.equal((await get("serviceaccount 123")).metadata.annotations["example.com/role"], "mirror");
      assert.deepEqual((await get("pdb")).items, []);
      const bindings = (await get("rolebindings,clusterrolebindings -l team=platform")).items;
      assert.deepEqual(
        bindings.map(({ subjects }: { subjects: object[] }) => subjects),
        Array(3).fill([{ kind: "ServiceAccount", name: "123", namespace }]),
      );
      await replica(t);
      await cluster.readiness(aPolicy("karpenter"), "Active");
    });

    test("the operator runs on an account and roles that the chart did not create", async (t) => {
      await install({ serviceAccount: { create: false, name: "ours" }, rbac: { create: false } });
      const own = read("manifests/rbac.yaml");
      for (const item of own.flatMap((object) => [object.metadata, ...(object.subjects ?? [])])) {
        if (item.namespace) item.namespace = namespace;
        if (item === own[0].metadata || item.kind === "ServiceAccount") item.name = "ours";
      }
      const list = JSON.stringify({ apiVersion: "v1", kind: "List", items: own });
      await cluster.kubectl("create -f -", list);
      t.after(() => cluster.kubectl("delete -f -", list));

      await replica(t);

      await cluster.readiness(aPolicy("karpenter"), "Active");
    });

    test("the guard warns before it denies, and lets the renamed account through", async (t) => {
      if (!(await cluster.kubectl("api-resources -o name")).includes("validatingadmissionpolicies")) {
        return t.skip("needs Kubernetes 1.30");
      }
      const guarded = (actions: string[]) => ({
        serviceAccount: { name: "mirror" },
        forgeryGuard: { enabled: true, actions },
      });
      const kubectl = path.join(await controlPlaneBinaries(), "kubectl");
      const write = (...flags: string[]) =>
        run(kubectl, ["create", "-f-", `--kubeconfig=${cluster.plane.kubeconfig}`, ...flags], {
          input: JSON.stringify(anEvent("hello")),
        });

      assert.match(await install(guarded(["Warn", "Audit"])), /refuses nothing/);
      await eventually(async () => {
        const { code, stderr } = await write();
        assert.match(`${code} ${stderr}`, /^0 Warning: .*may not write Events/);
      });

      await helm(`upgrade event-mirror ${CHART}`, guarded(["Deny"]));
      await eventually(() => assert.rejects(cluster.api.create(anEvent("hello")), /may not write Events/));
      assert.equal((await write(`--as=system:serviceaccount:${namespace}:mirror`)).code, 0);
    });

    test("the operator may list and watch what holds are worked out from, and change none of it", async () => {
      await install();
      const user = `system:serviceaccount:${namespace}:event-mirror`;
      const may = async (verb: string, [group, resource]: string[]) => {
        const spec = { user, resourceAttributes: { verb, group, resource } };
        const review = { apiVersion: "authorization.k8s.io/v1", kind: "SubjectAccessReview", spec };
        return JSON.parse(await cluster.kubectl("create -o json -f -", JSON.stringify(review))).status.allowed;
      };

      for (const kind of [
        ["", "nodes"],
        ["karpenter.sh", "nodeclaims"],
        ["karpenter.sh", "nodepools"],
        ["", "pods"],
        ["policy", "poddisruptionbudgets"],
      ]) {
        for (const verb of ["list", "watch"])
          await eventually(async () => assert.ok(await may(verb, kind), `${verb} ${kind[1]}`));
        assert.equal(await may("patch", kind), false);
      }
    });

    test("an upgrade adds a custom policy, and the rights for its kind", async (t) => {
      await install();
      await helm(`upgrade event-mirror ${CHART}`, values);
      await replica(t);
      const metadata = { namespace: await cluster.tenant(), name: "web" };
      const spec = { ports: [{ port: 80 }] };
      const service = await cluster.api.create({ apiVersion: "v1", kind: "Service", metadata, spec });
      const text = `no address for service ${metadata.namespace}/web`;

      await cluster.api.create(anEvent(text));

      await cluster.mirrorOn(service, { message: `The platform reports: ${text} [Node node-1]` });
    });

    test("an upgrade leaves the aggregated rules in place", async (t) => {
      if (!cluster.plane.hasControllerManager) return t.skip("needs kube-controller-manager");
      await install();
      cluster.plane.startControllerManager("clusterrole-aggregation");
      await cluster.kubectl("create clusterrole more --verb=get --resource=configmaps");
      await cluster.kubectl("label clusterrole more eventmirror.dev/aggregate-to-event-mirror=true");
      const role = () => get("clusterrole event-mirror-targets");
      await eventually(async () => assert.equal((await role()).rules?.length, 1));
      const { resourceVersion } = (await role()).metadata;

      await helm(`upgrade event-mirror ${CHART}`, values);

      assert.equal((await role()).metadata.resourceVersion, resourceVersion);
    });

    test("the API server accepts every ready-made policy and the NetworkPolicy", async () => {
      await install();
      const metricsFrom = [{ namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": "monitoring" } } }];
      const to = [{ ipBlock: { cidr: "192.0.2.0/28" } }];
      const networkPolicy = { enabled: true, metricsFrom, apiServer: { to, ports: [443] } };

      await helm(`upgrade event-mirror ${CHART}`, { policies: { readyMade: READY_MADE, custom }, networkPolicy });

      assert.deepEqual(await policyNames(), [...READY_MADE, "services"].sort());
      const { ingress, egress } = (await get("networkpolicy event-mirror")).spec;
      assert.deepEqual(ingress, [{ from: metricsFrom, ports: [{ port: "metrics", protocol: "TCP" }] }]);
      assert.deepEqual(egress[0], { to, ports: [{ port: 443, protocol: "TCP" }] });
    });

    test("the forgery guard refuses others, and lets the trusted and the operator through", async (t) => {
      if (!(await cluster.kubectl("api-resources -o name")).includes("validatingadmissionpolicies")) {
        return t.skip("needs Kubernetes 1.30");
      }
      await install();
      const forgeryGuard = { enabled: true, trusted: { karpenter: ["karpenter-role"], kubelet: null } };
      const auto = { source: { components: [AUTO_MODE] } };
      const notes = await helm(`upgrade event-mirror ${CHART} --dry-run=server`, {
        policies: { custom: { ...custom, auto } },
        forgeryGuard,
      });
      assert.deepEqual(notes.match(/(?<=WARNING: the policy )\S+(?= lists eks-auto-mode)/g), ["auto"]);
      await helm(`upgrade event-mirror ${CHART}`, { ...values, forgeryGuard });
      await cluster.kubectl("create clusterrolebinding karpenter --clusterrole=event-mirror --user=karpenter-role");
      const write = (user: string, component = "karpenter") =>
        cluster.kubectl(`create -f - --as=${user}`, JSON.stringify(anEvent("hello", { source: { component } })));

      await eventually(() => assert.rejects(cluster.api.create(anEvent("hello")), /may not write Events/));
      assert.match(await write("karpenter-role"), /created/);
      assert.match(await write("karpenter-role", "kubelet"), /created/);
      assert.match(await write(`system:serviceaccount:${namespace}:event-mirror`), /created/);
    });

    test("a custom policy that leaves the values stays and is named, unless keepCustom was off", async () => {
      await install(values);
      await helm(`upgrade event-mirror ${CHART}`, { policies: { custom: { brief: {} }, keepCustom: false } });
      assert.deepEqual(await policyNames(), ["brief", "karpenter", "node-holds", "services"]);

      const notes = await helm(`upgrade event-mirror ${CHART} --reset-values`);

      assert.deepEqual(await policyNames(), ["karpenter", "node-holds", "services"]);
      assert.deepEqual(notes.match(/(?<=delete eventmirrorpolicy ).*/g), ["services"]);
    });

    test("uninstalling keeps the user's own policies, and a new install takes up those in its values", async () => {
      await install(values);
      await cluster.api.create(aPolicy("by-kubectl"));

      await helm("uninstall event-mirror");

      assert.deepEqual(await policyNames(), ["by-kubectl", "services"]);
      const kinds = "deployments,pdb,serviceaccounts,roles,rolebindings,clusterroles,clusterrolebindings";
      assert.deepEqual((await get(`${kinds} -l app.kubernetes.io/name=event-mirror`)).items, []);

      await helm(`install event-mirror ${CHART}`, values);
      assert.deepEqual(await policyNames(), ["by-kubectl", "karpenter", "node-holds", "services"]);
    });
  });
}
