/** Runs the rules on a snapshot, and narrows the result to the nodes and the namespace that were asked about. */
import pMap from "p-map";
import { distinct, groupBy } from "../../api/collections.ts";
import { describeWait, type WaitWords } from "../../hold/advice/waits.ts";
import type { Block } from "../../hold/assess/block.ts";
import { cautionsFor, type Caution } from "../../hold/assess/cautions.ts";
import { Consolidation } from "../../hold/assess/consolidation/consolidation.ts";
import { idleSharesIn } from "../../hold/assess/consolidation/underuse.ts";
import type { NodeUse } from "../../hold/assess/consolidation/verdict.ts";
import type { Due } from "../../hold/assess/due.ts";
import { evidenceIn } from "../../hold/assess/evidence.ts";
import { assessNodes, type AssessedNode, type Assessment } from "../../hold/assess/nodes.ts";
import { waitsIn, type Wait } from "../../hold/assess/waits.ts";
import type { Cluster } from "../../hold/model/cluster.ts";
import { poolOf } from "../../hold/model/node.ts";
import type { Pdb } from "../../hold/model/pdb.ts";
import type { Remark } from "../../hold/model/remarks.ts";
import type { Resources } from "../../hold/model/resources.ts";
import { OwnerReader } from "../../hold/owner-reader.ts";
import { systemClock } from "../../runtime/clock.ts";
import {
  CONCURRENT_LISTS,
  isAskedAbout,
  nodesWithoutClaim,
  scopeOf,
  type Question,
  type Snapshot,
} from "./question.ts";

/** With `-n`, the blocks and cautions are only those of that namespace, and there is no evidence, which can name any. */
export interface NodeAnswer extends AssessedNode {
  pool?: string;
  /** The first of `dues`, which gives the node's state. */
  first: Due;
  waits: (Wait & WaitWords)[];
  evidence: Remark[];
  cautions: Caution[];
}

export interface Answer extends Question {
  snapshot: Snapshot;
  /** The nodes that `-l` and `--node` choose, due or not, ordered by name. */
  askedNodes: readonly AssessedNode[];
  /** Those of them that have a state. With `--consolidation`, the most idle come first. */
  nodes: NodeAnswer[];
  blocks: Block[];
  /** By node, the idle resources that count against each namespace that holds it. */
  idleShares: ReadonlyMap<string, Resources>;
  /** What was asked about and could not be judged. */
  unjudged: { pdbs: Pdb[]; nodesWithoutClaim: string[]; nodesWithoutPool: string[] };
}

export async function answerTo(question: Question, snapshot: Snapshot): Promise<Answer> {
  const assessment = await assessWithOwners(question, snapshot);
  const askedNodes = assessment.nodes.filter(({ node }) => isAskedAbout(node, question));
  const waits = waitsIn(assessment);
  const evidence = question.namespace ? undefined : evidenceIn(assessment);
  const cautions = cautionsFor(question.allNodes ? askedNodes : [], assessment);
  const isInNamespace = (object?: { namespace: string }): boolean =>
    !object || (question.namespace ?? object.namespace) === object.namespace;

  const nodes = askedNodes.flatMap((it): NodeAnswer | [] => {
    const [first] = it.dues;
    if (!first) return [];
    return {
      ...it,
      pool: poolOf(it.node),
      first,
      blocks: it.blocks.filter(({ holder }) => isInNamespace(holder)),
      waits: (waits.get(it) ?? []).map((wait) => ({ ...wait, ...describeWait(wait, question) })),
      evidence: evidence?.get(it) ?? [],
      cautions: (cautions.get(it) ?? []).filter(({ object }) => isInNamespace(object)),
    };
  });
  const unjudged = {
    pdbs: distinct(askedNodes.flatMap(({ unjudgedPdbs }) => unjudgedPdbs)).filter(isInNamespace),
    nodesWithoutClaim: nodesWithoutClaim(snapshot.cluster, question),
    nodesWithoutPool: askedNodes.filter(lacksPool).map(({ node }) => node.name),
  };
  nodes.sort((a, b) => (b.use?.idle.cpu ?? 0) - (a.use?.idle.cpu ?? 0));
  const idleShares = idleSharesIn(askedNodes.flatMap(({ blocks }) => blocks));
  return {
    ...question,
    snapshot,
    askedNodes,
    nodes,
    blocks: nodes.flatMap(({ blocks }) => blocks),
    idleShares,
    unjudged,
  };
}

function lacksPool({ use }: AssessedNode): boolean {
  return use?.verdict.reason === "Undecided" && use.verdict.cause === "NoNodePool";
}

/** Checks the nodes in question for consolidation. Their pods may move to any node, asked about or not. */
function usesIn(cluster: Cluster, question: Question): Map<string, NodeUse> {
  const consolidation = new Consolidation(cluster, scopeOf(question), question.nowMs);
  const uses = new Map<string, NodeUse>();
  for (const node of cluster.nodes.values()) {
    const use = isAskedAbout(node, question) && consolidation.useOf(node.name);
    if (use) uses.set(node.name, use);
  }
  return uses;
}

/** The holds say which owners to read, and what the owners say can change the holds' causes. So we assess twice. */
async function assessWithOwners(question: Question, { cluster, ownersIn }: Snapshot): Promise<Assessment> {
  const uses = question.consolidation ? usesIn(cluster, question) : undefined;
  const assess = (): Assessment => assessNodes(cluster, scopeOf(question), question.nowMs, uses);
  const assessment = assess();
  const blocks = assessment.nodes.flatMap((it) => (isAskedAbout(it.node, question) ? it.blocks : []));
  const byNamespace = groupBy(blocks, ({ pod }) => pod.namespace);
  const reader = new OwnerReader(cluster, {
    source: ownersIn([...byNamespace.keys()]),
    clock: systemClock,
    onError(error): never {
      throw error;
    },
  });
  await pMap(byNamespace, ([namespace, inNamespace]) => reader.read(namespace, inNamespace), {
    concurrency: CONCURRENT_LISTS,
  });
  return blocks.length > 0 ? assess() : assessment;
}
