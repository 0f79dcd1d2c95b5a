import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { kubernetesVersion } from "../../scripts/lib/binaries.ts";
import {
  anEvent,
  aPod,
  blockedBy,
  eventually,
  onNode,
  secondsFromNow,
  unique,
  useCluster,
} from "../support/cluster.ts";

const cluster = useCluster();
const skip = kubernetesVersion().startsWith("1.29") && "ValidatingAdmissionPolicy is v1 from Kubernetes 1.30";

test(
  "only listed identities write under a trusted name, through either API, and our mirrors pass",
  { skip },
  async (t) => {
    await cluster.kubectl("create clusterrole writer --verb=get,create,patch --resource=events,events.events.k8s.io");
    await cluster.kubectl("create clusterrolebinding writer --clusterrole=writer --group=system:authenticated");
    await cluster.kubectl("apply -f manifests/forgery-guard.yaml");
    const create = (who: string, event: object) =>
      cluster.kubectl(`create -f - --validate=false --as ${who}`, JSON.stringify(event));
    const karpenter = "system:serviceaccount:kube-system:karpenter";
    const refused = /may not write Events under a trusted component name/;
    const newStyle = (fields: object) => ({
      apiVersion: "events.k8s.io/v1",
      kind: "Event",
      metadata: { namespace: "kube-system", name: unique("new") },
      regarding: onNode("node-1"),
      eventTime: secondsFromNow(0).replace("Z", ".000000Z"),
      reportingInstance: "one",
      action: "Block",
      reason: "DisruptionBlocked",
      type: "Normal",
      ...fields,
    });

    await eventually(() => assert.rejects(create("tenant", anEvent("forged")), refused));
    await assert.rejects(
      create("tenant", anEvent("forged", { source: { component: "mine" }, reportingComponent: "karpenter" })),
      refused,
    );
    await assert.rejects(create("tenant", anEvent("forged", { reportingComponent: "event-mirror" })), refused);
    await assert.rejects(create("tenant", newStyle({ reportingController: "karpenter" })), refused);
    await assert.rejects(create(karpenter, anEvent("forged", { source: { component: "kubelet" } })), refused);

    await create("tenant", anEvent("honest", { source: { component: "mine" } }));
    await create("tenant", anEvent("honest", { source: undefined }));
    await create("tenant", newStyle({ reportingController: "mine" }));
    await create(
      "system:node:n --as-group system:nodes --as-group system:authenticated",
      anEvent("real", { source: { component: "kubelet" } }),
    );
    await create(karpenter, newStyle({ reportingController: "karpenter" }));
    const namespace = await cluster.tenant();
    await create(
      "tenant",
      anEvent("at home", {
        metadata: { namespace, name: "own" },
        involvedObject: { kind: "Pod", namespace, name: "p" },
      }),
    );

    await cluster.mirroring(t);
    const pod = await cluster.api.create(aPod("default", "web"));
    const source = anEvent(blockedBy(pod));
    await create(karpenter, source);
    await cluster.mirrorOn(pod, { source: { component: "karpenter" } });
    for (const patch of ['{"message":"forged"}', '{"source":{"component":"mine"}}']) {
      await assert.rejects(
        cluster.kubectl(`patch event ${source.metadata.name} --type=merge -p ${patch} --as tenant`),
        refused,
      );
    }
  },
);

test("EKS Auto Mode's component, once listed with nobody, refuses everyone", { skip }, async (t) => {
  const component = "eks-auto-mode/compute";
  const guard = readFileSync("manifests/forgery-guard.yaml", "utf8");
  await cluster.kubectl("apply -f -", guard.replace("'kubelet':", `'${component}': [], 'kubelet':`));
  t.after(() => cluster.kubectl("delete -f manifests/forgery-guard.yaml"));

  await eventually(() =>
    assert.rejects(cluster.api.create(anEvent("forged", { source: { component } })), /may not write Events/),
  );
  await cluster.api.create(anEvent("honest", { source: { component: "mine" } }));
});
