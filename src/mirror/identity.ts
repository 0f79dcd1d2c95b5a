/**
 * A mirror's text, and the identity that its name is hashed from. Changing the identity would duplicate every stored
 * mirror; see docs/how-it-works.md.
 */
import { POD } from "../api/kinds.ts";
import type { Target } from "../api/live-object.ts";
import type { ObjectRef } from "../api/source.ts";
import { cutToBytes, TEXT_BYTES } from "../message/text.ts";

interface Heading {
  component: string;
  type: string;
  reason: string;
}

/** What a mirror says, without the `[Node name]` suffix that names the source's subject. */
export interface Wording extends Heading {
  text: string;
  /** The mirror's name is a hash of this and the target's UID, so notices with the same identity become one Event. */
  identity: string;
  /** The mirror is on an owner, and stands for every pod of that owner that gets these words. */
  isForAnyPod?: boolean;
}

/**
 * Karpenter emits the same Event on a Node and on its NodeClaim (formerly Machine), with only this word changed. The
 * pattern matches the word on its own, and not as part of a name.
 */
const NODE_WORD = /(?<![-\w./])(?:nodeclaim|node|machine)(?![-\w/]|\.\w)/gi;

/**
 * Spells all three words as the longest one, so that both of Karpenter's Events agree even after they are cut to
 * length.
 */
function withOneNodeWord(text: string): string {
  return text.replace(NODE_WORD, "NodeClaim");
}

/** Builds a wording. Its identity comes from `comparable`, which defaults to the text with one spelling of Node. */
export function worded(
  { component, type, reason }: Heading,
  text: string,
  comparable = withOneNodeWord(text),
): Wording {
  return {
    component,
    type,
    reason,
    text: cutToBytes(text, TEXT_BYTES),
    identity: [component, type, reason, cutToBytes(comparable, TEXT_BYTES)].join("\n"),
  };
}

/** Less than `TEXT_BYTES`, so that pods agree on their text although names of different lengths cut it differently. */
const ANY_POD_BYTES = 500;
const NAME_IN_TEXT = /[-\w]+(?:\.[-\w]+)*/g;

/** Puts `*` for the name of the pod that an owner's text starts with, wherever that name stands. */
function forAnyPod(text: string): string {
  const pod = /^Pod (\S+):/.exec(text)?.[1];
  return cutToBytes(withOneNodeWord(text.replace(NAME_IN_TEXT, (name) => (name === pod ? "*" : name))), ANY_POD_BYTES);
}

/**
 * An owner's mirror starts with the name of the object concerned. A pod's name is left out of the identity, so the same
 * words about many pods are one mirror.
 */
export function wordingForOwner(wording: Wording, { kind, name }: Target): Wording {
  const about = `${kind} ${name}: `;
  if (kind === POD.kind) {
    const text = cutToBytes(about + wording.text, TEXT_BYTES);
    return { ...worded(wording, text, forAnyPod(text)), isForAnyPod: true };
  }
  const comparable = wording.identity.slice(wording.identity.lastIndexOf("\n") + 1);
  return worded(wording, about + wording.text, about + comparable);
}

/** The subject is appended to the message because kubectl and Datadog show neither `related` nor labels. */
export function messageOf({ text }: Wording, subject: ObjectRef): string {
  const bracket = subject.name ? `[${subject.kind} ${subject.name}]` : `[${subject.kind}]`;
  return text ? `${text} ${bracket}` : bracket;
}

/** Whether a stored message is this wording plus the subject's suffix, ignoring what the identity leaves out. */
export function says(message: string, subject: ObjectRef, wording: Wording): boolean {
  const bracket = messageOf({ ...wording, text: "" }, subject);
  const text = message.slice(0, -bracket.length).trimEnd();
  // Ignore the last few bytes, where cutting to length can turn a longer word such as NodePool into Node.
  const gist = (of: string): string =>
    wording.isForAnyPod ? forAnyPod(of) : cutToBytes(withOneNodeWord(of), TEXT_BYTES - 16);
  return message.endsWith(bracket) && (text === wording.text || gist(text) === gist(wording.text));
}
