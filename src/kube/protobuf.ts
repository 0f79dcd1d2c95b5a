/**
 * Reads lists of pods as protobuf, which costs the API server and us a fraction of what JSON does. The result has the
 * shape of the JSON, but only the fields that `toPod` reads. The field numbers are those of k8s.io/api and
 * k8s.io/apimachinery (generated.proto), and the decoder skips every other field.
 */
import protobuf from "protobufjs";
import { POD } from "../api/kinds.ts";
import type { Collection } from "./list-watch.ts";

const SCHEMA = `
  edition = "2023";
  // Leaves out empty strings and zeros, as the JSON does. The fields that the JSON always has are marked EXPLICIT.
  option features.field_presence = IMPLICIT;
  // The API server stores any bytes in an annotation, and one such pod must not fail the whole list.
  option features.utf8_validation = NONE;

  message Envelope { TypeMeta typeMeta = 1; bytes raw = 2; }
  message TypeMeta { string kind = 2; }
  message Status { string message = 3; StatusDetails details = 5; }
  message StatusDetails { string name = 1; repeated StatusCause causes = 4; }
  message StatusCause { string reason = 1; }
  message PodList { ListMeta metadata = 1; repeated bytes items = 2; }
  message ListMeta { string resourceVersion = 2; string continue = 3; }
  message Time { int64 seconds = 1; }
  message Quantity { string text = 1; }
  message Present {}

  message Pod { ObjectMeta metadata = 1; PodSpec spec = 2; PodStatus status = 3; }
  message ObjectMeta {
    string name = 1; string namespace = 3; string uid = 5;
    Time creationTimestamp = 8; Time deletionTimestamp = 9;
    int64 deletionGracePeriodSeconds = 10 [features.field_presence = EXPLICIT];
    map<string, string> labels = 11; map<string, string> annotations = 12;
    repeated OwnerReference ownerReferences = 13; repeated string finalizers = 14;
  }
  message OwnerReference { string kind = 1; string name = 3; string uid = 4; string apiVersion = 5; bool controller = 6; }

  message PodSpec {
    repeated Volume volumes = 1; repeated Container containers = 2; string restartPolicy = 3;
    int64 terminationGracePeriodSeconds = 4 [features.field_presence = EXPLICIT]; int64 activeDeadlineSeconds = 5;
    map<string, string> nodeSelector = 7; string nodeName = 10; Affinity affinity = 18;
    repeated Container initContainers = 20; repeated Toleration tolerations = 22; int32 priority = 25;
    map<string, Quantity> overhead = 32; repeated SpreadConstraint topologySpreadConstraints = 33;
    repeated Present resourceClaims = 39; Resources resources = 40;
  }
  message Volume { string name = 1; VolumeSource source = 2; }
  message VolumeSource { Present hostPath = 1; EmptyDir emptyDir = 2; Present persistentVolumeClaim = 10; Present ephemeral = 29; }
  message EmptyDir { string medium = 1; }
  message Container {
    string name = 1; repeated Port ports = 6; Resources resources = 8; Lifecycle lifecycle = 12; string restartPolicy = 24;
  }
  message Port { int32 hostPort = 2; string protocol = 4; }
  message Resources { map<string, Quantity> requests = 2; }
  message Lifecycle { Present preStop = 2; }
  message Toleration { string key = 1; string operator = 2; string value = 3; string effect = 4; }

  message Affinity { NodeAffinity nodeAffinity = 1; PodAffinity podAffinity = 2; PodAffinity podAntiAffinity = 3; }
  message NodeAffinity {
    NodeSelector requiredDuringSchedulingIgnoredDuringExecution = 1;
    repeated PreferredNodeTerm preferredDuringSchedulingIgnoredDuringExecution = 2;
  }
  message NodeSelector { repeated NodeTerm nodeSelectorTerms = 1; }
  message PreferredNodeTerm { NodeTerm preference = 2; }
  message NodeTerm { repeated Requirement matchExpressions = 1; repeated Requirement matchFields = 2; }
  message PodAffinity {
    repeated PodTerm requiredDuringSchedulingIgnoredDuringExecution = 1;
    repeated PreferredPodTerm preferredDuringSchedulingIgnoredDuringExecution = 2;
  }
  message PreferredPodTerm { PodTerm podAffinityTerm = 2; }
  message PodTerm {
    Selector labelSelector = 1; repeated string namespaces = 2; string topologyKey = 3 [features.field_presence = EXPLICIT];
    Present namespaceSelector = 4;
  }
  message SpreadConstraint { string topologyKey = 2 [features.field_presence = EXPLICIT]; Selector labelSelector = 4; }
  message Selector { map<string, string> matchLabels = 1; repeated Requirement matchExpressions = 2; }
  message Requirement { string key = 1 [features.field_presence = EXPLICIT]; string operator = 2; repeated string values = 3; }

  message PodStatus {
    string phase = 1; repeated Condition conditions = 2; Time startTime = 7;
    repeated ContainerStatus containerStatuses = 8; repeated ContainerStatus initContainerStatuses = 10;
  }
  message Condition {
    string type = 1 [features.field_presence = EXPLICIT]; string status = 2 [features.field_presence = EXPLICIT]; string reason = 5;
  }
  message ContainerStatus {
    string name = 1; State state = 2; State lastState = 3; bool ready = 4; int32 restartCount = 5;
    map<string, Quantity> allocatedResources = 10; Resources resources = 11;
  }
  message State { Waiting waiting = 1; Present running = 2; Terminated terminated = 3; }
  message Waiting { string reason = 1; }
  message Terminated { int32 exitCode = 1; string reason = 3; Time finishedAt = 6; }
`;

/** The three messages whose JSON has another shape. An unset time has no seconds, and is null in JSON. */
const JSON_FORMS = {
  Time: ({ seconds }: { seconds?: number }): unknown => (seconds ? new Date(seconds * 1000).toJSON() : null),
  Quantity: ({ text }: { text?: string }): unknown => text,
  Volume: ({ name, source }: { name?: string; source?: object }): unknown => ({ name, ...source }),
};

for (const [name, toJsonForm] of Object.entries(JSON_FORMS)) {
  protobuf.wrappers[`.${name}`] = {
    fromObject(object) {
      return this.fromObject(object);
    },
    toObject(message, options) {
      return toJsonForm(this.toObject(message, options)) as object;
    },
  };
}

const { root } = protobuf.parse(SCHEMA);

/** A body is the four bytes `k8s\0` and an envelope, which holds the list or, for an error, a Status. */
function decodeProtobuf(body: Buffer): unknown {
  const { typeMeta, raw } = decode("Envelope", body.subarray(4)) as { typeMeta: { kind: string }; raw: Buffer };
  const object = decode(typeMeta.kind, raw) as { items?: Buffer[] };
  return { ...object, items: decodeEach(object.items ?? []) };
}

/** A pod is decoded only when its turn comes. By then the next page is on its way, and the pod before it is garbage. */
function* decodeEach(pods: readonly Buffer[]): Iterable<unknown> {
  for (const pod of pods) yield decode("Pod", pod);
}

function decode(typeName: string, bytes: Buffer): unknown {
  const type = root.lookupType(typeName);
  return type.toObject(type.decode(bytes), { longs: Number });
}

/** All pods, for `toPod`. Their lists are protobuf, and their watches JSON. */
export const PODS: Collection = { resource: POD, decodeProtobuf };
