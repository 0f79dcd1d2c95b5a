/**
 * A mirror's text, and the identity that its name is hashed from. Changing the identity would duplicate every stored
 * mirror; see docs/how-it-works.md.
 */
import type { Target } from "../api/live-object.ts";
import type { ObjectRef } from "../api/source.ts";
import { TEXT_BYTES } from "../events/fields.ts";
import { cutToBytes } from "../message/text.ts";

export interface Heading {
  component: string;
  type: string;
  reason: string;
}

/** What a mirror says, without the `[Node name]` suffix that names the source's subject. */
export interface Wording extends Heading {
  text: string;
  /** The mirror's name is a hash of this and the target's UID, so notices with the same identity become one Event. */
  identity: string;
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
export function withOneNodeWord(text: string): string {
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

/** An owner may have many pods, so its mirror starts with the name of the pod concerned. */
export function wordingForOwner(wording: Wording, { kind, name }: Target): Wording {
  const about = `${kind} ${name}: `;
  const comparable = wording.identity.slice(wording.identity.lastIndexOf("\n") + 1);
  return worded(wording, about + wording.text, about + comparable);
}

/** The subject is appended to the message because kubectl and Datadog show neither `related` nor labels. */
export function messageOf({ text }: Wording, subject: ObjectRef): string {
  const bracket = subject.name ? `[${subject.kind} ${subject.name}]` : `[${subject.kind}]`;
  return text ? `${text} ${bracket}` : bracket;
}

/** Whether a stored message is this wording plus the subject's suffix, ignoring the spelling of Node and NodeClaim. */
export function says(message: string, subject: ObjectRef, wording: Wording): boolean {
  const bracket = messageOf({ ...wording, text: "" }, subject);
  const text = message.slice(0, -bracket.length).trimEnd();
  // Ignore the last few bytes, where cutting to length can turn a longer word such as NodePool into Node.
  const gist = (of: string): string => cutToBytes(withOneNodeWord(of), TEXT_BYTES - 16);
  return message.endsWith(bracket) && (text === wording.text || gist(text) === gist(wording.text));
}
