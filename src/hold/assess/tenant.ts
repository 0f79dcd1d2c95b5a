import { getOrCompute, groupBy } from "../../api/collections.ts";
import type { ClusterView } from "../model/cluster.ts";
import type { Pdb } from "../model/pdb.ts";
import type { Pod } from "../model/pod.ts";
import { workloadKeyOf } from "../model/workload.ts";
import { coverageOf, type Coverage } from "./coverage.ts";
import { ownershipOf, type Ownership } from "./ownership.ts";
import { PdbIndex } from "./pdb-index.ts";

/**
 * One namespace's pods and PDBs at one moment. A PDB's cause and cure depend on all of its pods, whichever nodes they
 * are on, so the rules work on whole namespaces. The lookups are built when they are first needed.
 */
export class Tenant {
  readonly cluster: ClusterView;
  readonly nowMs: number;
  readonly pods: readonly Pod[];
  readonly pdbs: readonly Pdb[];
  readonly #pdbIndex: PdbIndex;
  readonly #coverage = new Map<Pdb, Coverage>();
  readonly #ownership = new Map<Pod | Pdb, Ownership>();
  readonly #podsByLabel = new Map<string, Map<string | undefined, Pod[]>>();
  #podsByUid?: Map<string, Pod>;
  #podsByWorkload?: Map<string, Pod[]>;
  #podsByController?: Map<string | undefined, Pod[]>;
  #podsByPdb?: Map<Pdb, Pod[]>;

  constructor(cluster: ClusterView, namespace: string, nowMs: number) {
    this.cluster = cluster;
    this.nowMs = nowMs;
    this.pods = [...cluster.podsIn(namespace)];
    this.pdbs = [...cluster.pdbsIn(namespace)];
    this.#pdbIndex = new PdbIndex(this.pdbs);
  }

  pdbsOf(pod: Pod): Pdb[] {
    return this.#pdbIndex.selecting(pod);
  }

  podByUid(uid: string): Pod | undefined {
    this.#podsByUid ??= new Map(this.pods.map((pod) => [pod.uid, pod]));
    return this.#podsByUid.get(uid);
  }

  podsOfWorkload(workloadKey: string): readonly Pod[] {
    this.#podsByWorkload ??= groupBy(this.pods, workloadKeyOf);
    return this.#podsByWorkload.get(workloadKey) ?? [];
  }

  podsOfController(uid: string): readonly Pod[] {
    this.#podsByController ??= groupBy(this.pods, ({ controller }) => controller?.uid);
    return this.#podsByController.get(uid) ?? [];
  }

  podsLabelled(key: string, value: string | undefined): readonly Pod[] {
    if (value === undefined) return [];
    const byValue = getOrCompute(this.#podsByLabel, key, () => groupBy(this.pods, ({ labels }) => labels[key]));
    return byValue.get(value) ?? [];
  }

  podsSelectedBy(pdb: Pdb): readonly Pod[] {
    if (!this.#podsByPdb) {
      this.#podsByPdb = new Map();
      for (const pod of this.pods) {
        for (const selecting of this.pdbsOf(pod)) getOrCompute(this.#podsByPdb, selecting, () => []).push(pod);
      }
    }
    return this.#podsByPdb.get(pdb) ?? [];
  }

  ownershipOf(object: Pod | Pdb): Ownership {
    return getOrCompute(this.#ownership, object, () => ownershipOf(object, this));
  }

  coverageOf(pdb: Pdb): Coverage {
    return getOrCompute(this.#coverage, pdb, () => coverageOf(pdb, this));
  }
}
