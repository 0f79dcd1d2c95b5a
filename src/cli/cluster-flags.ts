/** The flags that say which cluster to use, and as whom. They are kubectl's. */
import { Option } from "commander";

export function clusterOptions(): Option[] {
  return [
    new Option("--kubeconfig <file>", "the kubeconfig to use, in place of KUBECONFIG or ~/.kube/config"),
    new Option("--context <name>", "the kubeconfig's context to use"),
  ];
}
