/** The messages about holds. None contains a running age, so a message changes only when the facts do. */
import { age } from "../../api/age.ts";
import { earliestOf, type NonEmpty } from "../../api/collections.ts";
import { formatTime } from "../../api/source.ts";
import { cutToBytes, TEXT_BYTES } from "../../message/text.ts";
import { CAUSES, nodeCount, type Block, type Blocks, type Cause } from "../assess/block.ts";
import { STATES } from "../assess/due.ts";
import { forIdleNode, idleNodesOf } from "./idle.ts";
import { PDB_ADVICE } from "./pdbs.ts";
import { adviceKeyOf, POD_ADVICE } from "./pods.ts";
import { capitalised, listed, NAMES_LISTED, nounFor, paragraphOf, type Advice, type Topic } from "./words.ts";

export interface MessageOptions {
  /** Set if the message goes to an owner of the pods concerned, and not to the holder itself. */
  owner?: { kind: string; uid: string };
  /** The bytes to fit the message into. Names and the diagnosis are shortened to that end, but never the cure. */
  maxBytes?: number;
}

export interface Message {
  text: string;
  cause: Cause;
  /** The message asks nothing of the tenant but to wait. */
  isOnlyWaiting: boolean;
}

/** What a HoldEnded Event reports. */
export interface Ending {
  /** The target had only been warned that it would hold a node. */
  wasWarning: boolean;
  cause?: Cause;
  lastedMs: number;
  /** No operator saw the end, so the hold may have lasted longer than `lastedMs`. */
  wasUnobserved: boolean;
  /** The pod that Karpenter deleted at its deadline. */
  forced?: { name: string; isTarget: boolean };
  /** The policy's name, if it watches only some nodes or states and so cannot speak for the others. */
  narrowPolicy?: string;
}

const ADVICE: Record<Cause, (topic: Topic) => Advice> = { ...POD_ADVICE, ...PDB_ADVICE };

/** However little room there is, this much of the diagnosis stays, which is enough to say who holds what. */
const MIN_DIAGNOSIS_BYTES = 100;
/** Ever shorter ways to write names, tried in turn until the message fits. */
const BREVITIES = [
  { nameLength: Infinity, namesListed: NAMES_LISTED },
  { nameLength: 63, namesListed: 2 },
  { nameLength: 40, namesListed: 1 },
  { nameLength: 16, namesListed: 1 },
] as const;

/** The block that a message leads with: the earliest deadline, or else the first by state and cause, or else the oldest. */
export function mostUrgent(blocks: Blocks): Block {
  return firstBy(blocks, ({ deadlineMs = Infinity, due, cause, sinceMs = Infinity, holder, pod }) => [
    deadlineMs,
    STATES.indexOf(due.state),
    CAUSES.indexOf(cause),
    sinceMs,
    holder.name,
    pod.name,
  ]);
}

/** The block that a warning describes. The choice ignores nodes and times, so it stays the same when pods move. */
export function blockToWarnOf(blocks: Blocks): Block {
  return firstBy(blocks, ({ cause, holder, pod }) => [CAUSES.indexOf(cause), holder.name, pod.name]);
}

/** The message of a HoldingNode Event. */
export function holdingMessage(blocks: Blocks, { owner, maxBytes }: MessageOptions = {}): Message {
  return fitted(blocks, maxBytes, (topic, { why, cure }) => {
    let others = "";
    if (nodeCount(blocks) > nodeCount(topic.blocks)) {
      others = `In all, this ${nounFor((owner ?? topic.lead.holder).kind)} holds ${nodeCount(blocks)} nodes.`;
    } else if (owner && topic.blocks.length < blocks.length) {
      others = "It has other holds there too.";
    }
    return [
      `${subjectOf(topic, owner)} ${predicateOf(topic)}: ${why}.`,
      deadlineOf(topic),
      delayOf(topic),
      ...cure,
      others,
    ];
  });
}

/** The message of a WouldHoldNode Event. It names no node and no number of nodes, so it stays the same when pods move. */
export function warningMessage(blocks: Blocks, { owner, maxBytes }: MessageOptions = {}): Message {
  return fitted([blockToWarnOf(blocks)], maxBytes, (topic, { why, cure }) => {
    const subject = owner && topic.lead.holder.kind === "Pod" ? `A pod ${belongingTo(owner)}` : subjectOf(topic, owner);
    return [`${subject} would stop a node from being replaced: ${why}.`, ...cure];
  });
}

/** The message of a HoldEnded Event on an object of this kind. */
export function endedMessage(kind: string, ending: Ending): string {
  const { wasWarning, cause, lastedMs, wasUnobserved, forced, narrowPolicy } = ending;
  const nodes = narrowPolicy ? `any node that the policy ${narrowPolicy} watches` : "any node";
  const lasted = `${wasUnobserved ? "at least " : ""}${age(lastedMs)}`;
  return paragraphOf([
    `This ${nounFor(kind)} ${wasWarning ? "would no longer hold" : "no longer holds"} ${nodes}.`,
    forced ? `${forced.isTarget ? "It" : `Pod ${forced.name}`} was deleted by force at its deadline.` : "",
    `The ${wasWarning ? "problem" : "hold"} lasted ${lasted}${cause ? `, and its cause was ${cause}` : ""}.`,
  ]);
}

/** Why these blocks hold and what to do, for a table whose other columns already say who holds which node. */
export function adviceFor(blocks: Blocks): string {
  const topic = topicOf(blocks, BREVITIES[0]);
  const { why, cure } = adviceOn(topic);
  return paragraphOf([`${capitalised(why)}.`, deadlineOf(topic), ...cure]);
}

function adviceOn(topic: Topic): Advice {
  const advice = ADVICE[topic.lead.cause](topic);
  return topic.lead.due.state === "Underutilized" ? forIdleNode(topic, advice) : advice;
}

/** `compose` returns the message's sentences, of which the first must be the diagnosis. */
function fitted(blocks: Blocks, maxBytes = TEXT_BYTES, compose: (topic: Topic, advice: Advice) => string[]): Message {
  for (let level = 0; ; level++) {
    const topic = topicOf(blocks, BREVITIES[level] ?? BREVITIES[0]);
    const advice = adviceOn(topic);
    const [diagnosis = "", ...others] = compose(topic, advice);
    const facts = { cause: topic.lead.cause, isOnlyWaiting: advice.isOnlyWaiting ?? false };
    const text = paragraphOf([diagnosis, ...others]);
    if (Buffer.byteLength(text) <= maxBytes) return { text, ...facts };
    if (level < BREVITIES.length - 1) continue;

    // Even the shortest names do not fit, so the end of the diagnosis has to go.
    const rest = `… ${paragraphOf(others)}`;
    const kept = cutToBytes(diagnosis, Math.max(maxBytes - Buffer.byteLength(rest), MIN_DIAGNOSIS_BYTES));
    return { text: kept === diagnosis ? text : kept + rest, ...facts };
  }
}

function topicOf(blocks: Blocks, { nameLength, namesListed }: (typeof BREVITIES)[number]): Topic {
  const lead = mostUrgent(blocks);
  const adviceKey = adviceKeyOf(lead);
  const alike = blocks.filter(
    (it) =>
      it.due.state === lead.due.state &&
      it.cause === lead.cause &&
      (it.holder.kind === "Pod" ? adviceKeyOf(it) === adviceKey : it.holder === lead.holder),
  ) as NonEmpty<Block>;
  // We cut the middle out of a long name, because the names of a workload's pods differ only at the end.
  const name = (whole: string): string =>
    whole.length > nameLength ? `${whole.slice(0, nameLength / 2)}…${whole.slice(1 - nameLength / 2)}` : whole;
  // An item such as `web-0 (OOMKilled)` has had its name shortened already.
  const shortened = (item: string, at: number): string => (at < namesListed && !item.endsWith(")") ? name(item) : item);
  return { blocks: alike, lead, name, names: (first, total) => listed(first.map(shortened), namesListed, total) };
}

function subjectOf({ blocks, lead: { holder }, name }: Topic, owner: MessageOptions["owner"]): string {
  if (!owner) return `This ${nounFor(holder.kind)}`;
  if (holder.kind !== "Pod") {
    const covered = owner.kind === "Pod" ? "pods that this pod owns" : `this ${name(owner.kind)}`;
    return `The PodDisruptionBudget ${name(holder.name)}, which covers ${covered},`;
  }
  // A pod can own other pods and also hold a node itself, as a Spark driver does.
  if (blocks.some(({ pod }) => pod.uid === owner.uid)) {
    return blocks.length === 1 ? "This pod" : `This pod and ${blocks.length - 1} that it owns`;
  }
  return `${blocks.length > 1 ? `${blocks.length} pods` : `Pod ${name(holder.name)}`} ${belongingTo(owner)}`;
}

function belongingTo({ kind }: { kind: string }): string {
  return kind === "Pod" ? "that this pod owns" : `of this ${kind}`;
}

/** What the holder does to which nodes, such as "keeps node n from draining". */
function predicateOf(topic: Topic): string {
  const { blocks, name } = topic;
  const count = nodeCount(blocks);
  const { node, state } = firstBy(blocks, ({ sinceMs = Infinity, due }) => [sinceMs, due.node.name]).due;
  const nodes = count === 1 ? `node ${name(node.name)}` : `${count} nodes (${name(node.name)} the longest)`;
  const s = isPlural(topic) ? "" : "s";
  switch (state) {
    case "Draining":
      return `keep${s} ${nodes} from draining`;
    case "Drifted":
      return `keep${s} ${nodes} from being replaced`;
    case "Unhealthy":
      return `keep${s} ${nodes} from being repaired`;
    case "Cordoned":
      // People also cordon nodes that they do not mean to drain, so we claim no more than the cordon.
      return `hold${s} ${nodes}, which ${count === 1 ? "is" : "are"} cordoned`;
    case "Expiring": {
      const at = formatTime(earliestOf(blocks, ({ due }) => due.drain?.startMs) ?? 0);
      const when = count === 1 ? `it expires at ${at}` : `they expire, from ${at}`;
      return `will keep ${nodes} from being replaced when ${when}${ifStillRunning(topic)}`;
    }
    case "Underutilized":
      return `keep${s} ${idleNodesOf(topic)}`;
    case "NotDue":
      return `would keep ${nodes} from being replaced`;
  }
}

/** Gives no number, which would change with each step of a roll, and no pool, which is not the tenant's to know. */
function delayOf({ blocks }: Topic): string {
  if (!blocks.some(({ due }) => due.delayed)) return "";
  return `More nodes wait behind ${nodeCount(blocks) === 1 ? "that one" : "those"} to be replaced.`;
}

function deadlineOf(topic: Topic): string {
  const { deadlineMs, holder, pod, likelyFromMs } = topic.lead;
  if (deadlineMs === undefined) return "";
  const deleted = `will be deleted at ${formatTime(deadlineMs)}`;
  const condition = likelyFromMs === undefined ? "" : " if it is still running";
  if (holder.kind === "Pod") return `${isPlural(topic) ? "The first" : "It"} ${deleted}${condition}.`;
  return `Pod ${topic.name(pod.name)} ${deleted} despite the PDB${condition && `,${condition}`}.`;
}

/** A pod that can finish may be gone before its node expires. */
function ifStillRunning(topic: Topic): string {
  const { holder, likelyFromMs } = topic.lead;
  if (likelyFromMs === undefined) return "";
  if (holder.kind !== "Pod") return ", if its pod is still running then";
  return isPlural(topic) ? ", if they are still running then" : ", if it is still running then";
}

function isPlural({ lead, blocks }: Topic): boolean {
  return lead.holder.kind === "Pod" && blocks.length > 1;
}

/** The block whose list of sort keys comes first. */
function firstBy(blocks: Blocks, keysOf: (block: Block) => (number | string)[]): Block {
  return blocks.reduce((first, block) => {
    const [keys, firstKeys] = [keysOf(block), keysOf(first)];
    const at = keys.findIndex((key, index) => key !== firstKeys[index]);
    return (keys[at] ?? 0) < (firstKeys[at] ?? 0) ? block : first;
  });
}
