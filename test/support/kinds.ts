/** Custom kinds, owners and extra rights, for tests on a cluster. */
import assert from "node:assert/strict";
import { collectionPath, type KubeObject } from "../../scripts/lib/api.ts";
import { aCustomKind, eventually, unique, type Cluster } from "./cluster.ts";

/** Resolves when the kind is served, and discovery, which follows a little later, has it too. */
export async function defineKind(cluster: Cluster, apiVersion: string, kind: string, scope = "Namespaced") {
  const crd = await cluster.api.create(aCustomKind(apiVersion, kind, scope));
  await eventually(async () => {
    await cluster.api.list(collectionPath({ apiVersion, kind, metadata: { name: "" } }));
    assert.ok(JSON.stringify(await cluster.api.request("GET", `/apis/${apiVersion}`)).includes(`"${kind}"`));
    assert.ok(JSON.stringify(await cluster.api.request("GET", "/apis")).includes(`"${apiVersion}"`));
  });
  return crd;
}

export function ownedBy({ apiVersion, kind, metadata: { name, uid } }: KubeObject) {
  return { ownerReferences: [{ apiVersion, kind, name, uid, controller: true }] };
}

/** Lets the operator read a resource, with no controller manager to aggregate a role. Resolves when that is in force. */
export async function grant({ api }: Cluster, group: string, resource: string) {
  const [apiVersion, metadata] = ["rbac.authorization.k8s.io/v1", { name: unique("grant") }];
  const rules = [{ apiGroups: [group], resources: [resource], verbs: ["get", "list", "watch"] }];
  const user = "system:serviceaccount:event-mirror:event-mirror";
  await api.create({ apiVersion, kind: "ClusterRole", metadata, rules });
  await api.create({
    apiVersion,
    kind: "ClusterRoleBinding",
    metadata,
    roleRef: { kind: "ClusterRole", ...metadata },
    subjects: [{ kind: "User", name: user }],
  });
  const review = { spec: { user, resourceAttributes: { group, resource, verb: "watch" } } };
  await eventually(async () => {
    const { status } = await api.request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", review);
    assert.ok((status as { allowed: boolean }).allowed, `the operator may not read ${resource} yet`);
  });
}
