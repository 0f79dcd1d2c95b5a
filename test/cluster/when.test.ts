/** `source.when`, from `kubectl apply` to the mirror. */
import assert from "node:assert/strict";
import { test } from "node:test";
import { MAIN } from "../../scripts/lib/operator.ts";
import { run } from "../../scripts/lib/processes.ts";
import { anEvent, aPolicy, blockedBy, outcomeOf, unique, useCluster } from "../support/cluster.ts";

const cluster = useCluster();
const cli = (args: string[], input?: object) =>
  run(process.execPath, [MAIN, ...args], { input: JSON.stringify(input) });

test("when chooses the sources, and explain says which it kept out", async (t) => {
  await cluster.mirroring(t, { source: { when: "event.action == 'Tell'" } });
  const [silent, told] = [await cluster.pod(), await cluster.pod()];

  await cluster.block(silent);
  await cluster.block(told, { action: "Tell" });

  await cluster.mirrorOn(told);
  assert.deepEqual(await cluster.mirrorsOn(silent), []);
  assert.match((await cli(["explain", "--kubeconfig", cluster.plane.kubeconfig])).stdout, /kept out by source\.when/);
});

test("one that does not compile is InvalidSpec, with the position, and validate agrees", async (t) => {
  const spec = { source: { when: "true && evnt.reason == ''" } };
  const expected = /spec\.source\.when: does not compile: .*evnt, at line 1, column 9/;
  await cluster.launch(t);

  assert.match((await cluster.readiness(await cluster.policy(t, spec), "InvalidSpec")).message, expected);
  const { code, stderr } = await cli(["validate", "-"], aPolicy("p", spec));
  assert.equal(code, 2);
  assert.match(stderr, expected);
});

test("the API server refuses when beside holds", async () => {
  const policy = aPolicy(unique("policy"), { holds: {}, source: { when: "true" } });
  await assert.rejects(cluster.api.create(policy), /leave source out/);
});

test("one that fails or is slow costs only that policy that Event", async (t) => {
  const slow = "cel.bind(words, event.message.split(' '), words.all(a, words.all(b, a != 'no' || b != 'no')))";
  const when = `10 / (event.count - 2) != 0 && ${slow}`;
  const { operator } = await cluster.mirroring(t, { source: { when }, mirror: { reason: "Filtered" } });
  await cluster.readiness(await cluster.policy(t, { source: { reasons: ["Both"] } }), "Active");
  const [failing, long, fine] = [await cluster.pod(), await cluster.pod(), await cluster.pod()];

  const sources = [
    await cluster.block(failing, { reason: "Both", count: 2 }),
    await cluster.api.create(anEvent(blockedBy(long) + " y".repeat(100_000), { reason: "Both" })),
  ];
  for (const source of sources) await outcomeOf(operator, source, "ExpressionFailed");
  await cluster.block(fine);

  for (const pod of [failing, long]) await cluster.mirrorOn(pod, { reason: "Both" });
  await cluster.mirrorOn(fine, { reason: "Filtered" });
});
