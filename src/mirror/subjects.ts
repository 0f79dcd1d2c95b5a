/** Reads a source's subject, and if need be its owners, to find the references that `find.subjectRefs` names. */
import * as z from "zod";
import { groupOf, SECRET, spell } from "../api/kinds.ts";
import { metadataOf, toLiveObject } from "../api/live-object.ts";
import { isNamespaceName, isObjectName } from "../api/names.ts";
import type { Verdict } from "../api/outcomes.ts";
import type { OnUnreadable } from "../api/owner.ts";
import type { ObjectRef } from "../api/source.ts";
import type { Sender } from "../kube/client.ts";
import type { Discovery } from "../kube/discovery.ts";
import { hasCode, ifNoSuchObject } from "../kube/errors.ts";
import { cutToBytes } from "../message/text.ts";
import type { SubjectRead } from "./decide.ts";
import type { Candidate } from "./find.ts";
import { existedBy } from "./resolve.ts";

const MAX_OWNERS = 4;

const word = z.string().optional().catch(undefined);
const referenceSchema = z
  .object({ apiVersion: word, apiGroup: word, kind: word, namespace: word, name: word, uid: word })
  .catch({});

const NEVER_READ: Verdict = { outcome: "NoTargetNamed", why: "find.subjectRefs never reads a Secret" };

export class Subjects {
  readonly #client: Sender;
  readonly #discovery: Pick<Discovery, "resolve">;
  readonly #unreadable?: OnUnreadable;

  constructor(client: Sender, discovery: Pick<Discovery, "resolve">, unreadable?: OnUnreadable) {
    this.#client = client;
    this.#discovery = discovery;
    this.#unreadable = unreadable;
  }

  /**
   * Yields the references in each object as it is read, so that a failed read of an owner loses none of them. Ends with a
   * verdict if the chain of owners breaks off.
   */
  async *references(read: SubjectRead): AsyncIterable<Candidate[] | Verdict> {
    let paths = read.policy.spec.find.subjectRefs ?? [];
    let next: ObjectRef | undefined = read.source.subject;

    for (let owners = 0; next && paths.length > 0 && owners <= MAX_OWNERS; owners++) {
      const { kind, apiVersion }: ObjectRef = next;
      if (kind === SECRET.kind && groupOf(apiVersion) === SECRET.group) {
        yield NEVER_READ;
        return;
      }
      const object = await this.#get(next, read);
      if (object === undefined) {
        yield owners === 0
          ? { outcome: "SubjectNotFound", why: "the object that the Event is about is gone, or has been replaced" }
          : { outcome: "OwnerNotFound", why: "an owner of the object that the Event is about is gone" };
        return;
      }

      const metadata = metadataOf(object);
      const namespace = metadata.namespace ?? "";
      yield paths.flatMap((path) =>
        valuesAt(object, path).map((value) => candidateOf(value, namespace, impliedKind(kind, apiVersion, path))),
      );
      paths = paths.filter((path) => valuesAt(object, path).length === 0);
      const { controller } = toLiveObject(kind, metadata, []);
      next = controller && { ...controller, namespace };
    }
  }

  /** Undefined unless it is the very object that was meant. A later one of that name may belong to another tenant. */
  async #get({ apiVersion, kind, name, uid, ...ref }: ObjectRef, { policy, source }: SubjectRead): Promise<unknown> {
    const resource = await this.#discovery.resolve(apiVersion, kind);
    if (!resource || !isObjectName(name) || (resource.namespaced && !isNamespaceName(ref.namespace))) return undefined;
    const namespace = resource.namespaced ? ref.namespace : undefined;

    const object = await this.#client.send({ verb: "get", resource, namespace, name }).catch((error: unknown) => {
      if (hasCode(error, 403)) this.#unreadable?.(policy, resource, namespace ?? "");
      ifNoSuchObject(error);
    });
    if (object === undefined) return undefined;
    const live = toLiveObject(kind, metadataOf(object), []);
    // The kubelet gives a Node's name as its uid.
    const isSame = uid && uid !== name ? uid === live.uid : existedBy(live, source.seen);
    return isSame ? object : undefined;
  }
}

/** A field holds one reference, or a list of them. */
function valuesAt(object: unknown, path: string): unknown[] {
  const child = (parent: unknown, key: string): unknown =>
    typeof parent === "object" && parent && Object.hasOwn(parent, key) ? Reflect.get(parent, key) : undefined;
  return [path.split(".").reduce(child, object) ?? []].flat();
}

/** A PersistentVolume that was reserved for a claim by hand gives only the claim's namespace and name. */
function impliedKind(kind: string, apiVersion: string, path: string): string {
  const isClaimRef = spell({ kind, group: groupOf(apiVersion) }) === "PersistentVolume" && path === "spec.claimRef";
  return isClaimRef ? "PersistentVolumeClaim" : "";
}

/** Whatever is not a reference becomes a candidate with no name, which is refused as `InvalidTarget`. */
function candidateOf(value: unknown, ownNamespace: string, ownKind: string): Candidate {
  const {
    apiVersion,
    apiGroup,
    kind = ownKind,
    namespace = ownNamespace,
    name = "",
    uid = "",
  } = referenceSchema.parse(value);
  const group = apiVersion ? groupOf(apiVersion) : apiGroup;
  return { apiVersion, group, kind, namespace, name, uid: cutToBytes(uid, 253) || undefined };
}
