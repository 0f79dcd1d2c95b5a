/**
 * The hidden `update-crd` command, which the chart's hook Job runs because Helm never updates a CRD. The chart has
 * already checked that the new CRD removes no field.
 */
import { GROUP, POLICY_PLURAL } from "../api/names.ts";
import type { KubeconfigOptions } from "../kube/kubeconfig.ts";
import { withCluster } from "./connect.ts";

const CRDS = { apiVersion: "apiextensions.k8s.io/v1", plural: "customresourcedefinitions" };

export async function updateCrd(json: string, flags: KubeconfigOptions): Promise<void> {
  const name = `${POLICY_PLURAL}.${GROUP}`;
  // Use Helm's field manager, or Helm 4 would get a server-side apply conflict when it next installs the chart.
  const query = { fieldManager: "helm", force: "true" };
  const body = JSON.parse(json) as object;
  await withCluster(flags, ({ client }) =>
    client.send({ verb: "patch", isApply: true, resource: CRDS, name, query, body }),
  );
  console.log(`Updated the CRD ${name}.`);
}
