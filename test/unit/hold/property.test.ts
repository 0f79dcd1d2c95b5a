/** What must be true of every answer and every Event's text, whatever the cluster. */
import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { groupBy } from "../../../src/api/collections.ts";
import { answerTo, type Answer } from "../../../src/cli/holds/answer.ts";
import { byHolder } from "../../../src/cli/holds/cells.ts";
import { cautionMessage } from "../../../src/hold/advice/cautions.ts";
import { waitMessage } from "../../../src/hold/advice/waits.ts";
import { WAIT_REASONS } from "../../../src/hold/assess/waits.ts";
import { TEXT_BYTES } from "../../../src/message/text.ts";
import { CAUSES, holdsIn, type Block, type Blocks } from "../../../src/hold/assess/block.ts";
import { fixFor } from "../../../src/hold/advice/fields.ts";
import {
  adviceFor,
  holdingMessage,
  blockToWarnOf,
  mostUrgent,
  warningMessage,
} from "../../../src/hold/advice/message.ts";
import { SEEDED } from "../../support/decide.ts";
import {
  anyCluster,
  FRAGILE_LABEL,
  MEMBER_LABEL,
  NAMESPACES,
  OPERATOR_LABEL,
  OPERATOR_NAMES,
} from "./random-cluster.ts";
import { questionOf, snapshotOf } from "./random-cluster.ts";

async function forAnyCluster(check: (answer: Answer) => void) {
  const property = fc.asyncProperty(anyCluster, async (cluster) =>
    check(await answerTo(questionOf(cluster), snapshotOf(cluster))),
  );
  // Shrinking a whole cluster takes minutes, and the text that failed says enough.
  await fc.assert(property, { ...SEEDED, numRuns: SEEDED.numRuns * 2, endOnFailure: true });
}

/** The texts for each holder and each owner of a held pod, with the block that each speaks of. */
function eventsOf({ blocks }: Answer) {
  const textsFor = (some: Blocks, owner?: { kind: string; uid: string }) => [
    { lead: mostUrgent(some), text: holdingMessage(some, { owner }).text },
    { lead: blockToWarnOf(some), text: warningMessage(some, { owner }).text },
  ];
  return [
    ...[...holdsIn(blocks), ...groupBy(blocks, ({ holder }) => holder).values()].flatMap((some) => textsFor(some)),
    ...[...groupBy(blocks, ({ pod }) => pod.controller?.uid).values()].flatMap((some) => {
      const { controller } = some[0].pod;
      return controller ? textsFor(some, controller) : [];
    }),
  ];
}

function adviceOf({ blocks }: Answer) {
  return holdsIn(blocks).map((hold) => ({ lead: mostUrgent(hold), text: adviceFor(hold) }));
}

const operatorOf = ({ labels }: Block["holder"]) => labels[OPERATOR_LABEL];

test("every due node has a reason, and the clusters reach every cause and every wait", async () => {
  const [causes, reasons] = [new Set<string>(), new Set<string>()];
  await forAnyCluster(({ snapshot: { cluster }, nodes }) => {
    const due = new Set([
      ...[...cluster.nodes.values()]
        .filter((it) => it.cordon ?? it.deletedMs ?? it.scaledDownMs ?? cluster.claimOf(it)?.driftedMs)
        .map(({ name }) => name),
      ...nodes.filter(({ first }) => first.state !== "NotDue").map(({ node }) => node.name),
    ]);
    for (const name of due) {
      const { waits = [], blocks = [] } = nodes.find(({ node }) => node.name === name) ?? {};
      assert.notDeepEqual(waits, [], name);
      assert.equal(
        waits[0]?.reason === "Holders",
        blocks.some((it) => it.due.state !== "NotDue"),
      );
      for (const { reason } of waits) reasons.add(reason);
      for (const { cause } of blocks) causes.add(cause);
    }
  });
  assert.deepEqual(causes, new Set(CAUSES));
  assert.deepEqual(reasons, new Set(WAIT_REASONS));
});

test("a managed PDB has no fix, and nobody is told to edit it", async () => {
  const EDIT =
    /minAvailable|maxUnavailable|AlwaysAllow|(?<!node )selector|narrow|delete\b|force|disable-eviction|will undo/i;
  const [operators, causes] = [new Set<string | undefined>(), new Set<string>()];
  await forAnyCluster((answer) => {
    for (const hold of holdsIn(answer.blocks)) if (operatorOf(hold[0].holder)) assert.equal(fixFor(hold), undefined);

    for (const { lead, text } of [...eventsOf(answer), ...adviceOf(answer)]) {
      const budgets = lead.holder.kind === "Pod" ? [] : lead.tenant.pdbsOf(lead.pod);
      const guarded = budgets.filter(operatorOf);
      if (guarded.length === 0) continue;
      operators.add(operatorOf(lead.holder));
      causes.add(lead.cause);
      if (guarded.length === budgets.length) {
        assert.doesNotMatch(text, EDIT);
        continue;
      }
      // In an overlap the edit is for the others alone. Each name has its workload and number near its start.
      const [, before = "", names = ""] =
        /^(.*)[Nn]arrow or delete only (.+), which no operator manages/.exec(text) ?? [];
      assert.ok(names, text);
      assert.doesNotMatch(before, EDIT);
      for (const { name } of guarded) assert.ok(!names.includes(name.slice(0, 9)), text);
    }
  });
  assert.deepEqual(operators, new Set([...OPERATOR_NAMES, undefined]));
  assert.deepEqual(causes, new Set(CAUSES.filter((cause) => cause.startsWith("Budget"))));
});

test("no pod that is managed or may hold state is told to be deleted, to exit or to hurry", async () => {
  const END = /\bdelete (it|them|the pods?)\b|\bexit\b|shorter|terminationGracePeriod|--force|--grace-period/i;
  const [spared, ended] = [new Set<string>(), new Set<string>()];
  await forAnyCluster((answer) => {
    const rows = byHolder(answer.blocks).map((row) => ({
      pods: row.map(({ pod }) => pod),
      lead: mostUrgent(row),
      text: adviceFor(row),
    }));
    const events = eventsOf(answer).map((it) => ({ ...it, pods: [it.lead.pod] }));
    for (const { pods, lead, text } of [...rows, ...events]) {
      if (pods.some(({ labels }) => FRAGILE_LABEL in labels)) {
        assert.doesNotMatch(text, END);
        spared.add(lead.cause);
      } else if (END.test(text)) ended.add(lead.cause);
    }
  });
  // These are the causes whose usual cure ends the pod, so both sides of the rule were reached for each.
  for (const cause of ["DoNotDisrupt", "SlowShutdown", "NotReplicated", "NotSafeToEvict", "WaitCompleted"]) {
    assert.deepEqual([spared.has(cause), ended.has(cause)], [true, true], cause);
  }
});

test("a PDB of pods with a StatefulSet or a claim has no fix, and is loosened only if it can lose a member", async () => {
  const LOOSEN = /minAvailable|maxUnavailable|AlwaysAllow|narrow|change a selector/i;
  let sentences = 0;
  await forAnyCluster(({ blocks }) => {
    for (const hold of holdsIn(blocks)) {
      if (hold[0].holder.kind === "Pod" || !hold.some(({ pod }) => MEMBER_LABEL in pod.labels)) continue;
      assert.equal(fixFor(hold), undefined);
      for (const sentence of adviceFor(hold)
        .split(". ")
        .filter((it) => LOOSEN.test(it))) {
        assert.match(sentence, /^If it can lose a member, /);
        sentences++;
      }
    }
  });
  assert.ok(sentences > 0);
});

test("no Event names another namespace, or an object of one", async () => {
  let shared = 0;
  await forAnyCluster((answer) => {
    shared += answer.nodes.filter(({ blocks }) => groupBy(blocks, ({ pod }) => pod.namespace).size > 1).length;
    for (const { lead, text } of eventsOf(answer)) {
      const others = Object.entries(NAMESPACES).filter(([namespace]) => namespace !== lead.holder.namespace);
      assert.doesNotMatch(text, new RegExp(others.flat().join("|")));
    }
  });
  assert.ok(shared > 0, "no node was held by two namespaces");
});

test("every Event's text fits, and no text has a hole in it", async () => {
  let shortened = 0;
  await forAnyCluster((answer) => {
    const events = eventsOf(answer).map(({ text }) => text);
    for (const text of events) assert.ok(Buffer.byteLength(text) <= TEXT_BYTES, text);
    shortened += events.filter((text) => text.includes("…")).length;

    const others = [
      ...adviceOf(answer).map(({ text }) => text),
      ...answer.nodes.flatMap(({ waits, cautions }) => [...waits.map(waitMessage), ...cautions.map(cautionMessage)]),
    ];
    for (const text of [...events, ...others])
      assert.doesNotMatch(text, /undefined|NaN|Infinity|\bnull\b|\[object|1970-|\(\)| {2}| [.,]|^\s*$/);
  });
  assert.ok(shortened > 0, "no name had to give way");
});
