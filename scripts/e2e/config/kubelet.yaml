apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
# Only the cluster's own network reaches the kubelet.
authentication:
  anonymous: { enabled: true }
  webhook: { enabled: false }
authorization: { mode: AlwaysAllow }
# The kubelet sends a heartbeat four times in this period.
nodeLeaseDurationSeconds: 20

# The kubelet takes the machine as it is. Root in a container may not lower an OOM score.
cgroupDriver: cgroupfs
failCgroupV1: false
failSwapOn: false
oomScoreAdj: 0
makeIPTablesUtilChains: false
volumePluginDir: /run/flex-volumes

# The disk and the memory that it sees are the machine's, so it must not evict pods or delete images because of them.
imageGCHighThresholdPercent: 100
evictionHard:
  memory.available: 0%

# The cluster has no DNS, but the kubelet warns about every pod unless it is given an address.
clusterDNS: [10.96.0.10]
resolvConf: ""
