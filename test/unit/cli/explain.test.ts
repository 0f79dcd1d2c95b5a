import assert from "node:assert/strict";
import { test } from "node:test";
import { anEvent, aPolicy } from "../../../scripts/lib/objects.ts";
import { cli, explained, SAVED, saved } from "./support.ts";

const withPolicy = (spec: object) => ["-f", "-", "--policy", saved("policy.json", aPolicy("mine", spec))];

test("JSON has one item for each source and target, however old the source", async () => {
  const { code, items, stderr } = await explained(["-f", SAVED]);
  assert.equal(code, 0);
  assert.deepEqual(
    items.map(({ source, outcome }) => `${source.name} ${outcome}`),
    [
      "node-1.a1 DryRun",
      "general-1.b2 DryRun",
      "node-2.c3 DryRun",
      "node-3.d4 NoTargetNamed",
      "no-root.e5 KindNotSelected",
    ],
  );
  assert.deepEqual(items[2], {
    source: { namespace: "default", name: "node-2.c3" },
    policy: "default",
    outcome: "DryRun",
    target: { apiVersion: "policy/v1", kind: "PodDisruptionBudget", namespace: "shop", name: "checkout" },
    message: "Pdb prevents pod evictions (PodDisruptionBudget=[shop/checkout]) [Node node-2]",
  });
  assert.match(stderr, /Targets were not looked up/);
});

test("the table joins twins, names the field behind each skip, and sums up the routine ones", async () => {
  const { stdout } = await cli(["explain", "-f", SAVED]);
  assert.equal(stdout.match(/Pod\/driver/g)?.length, 1);
  assert.match(stdout, /KindNotSelected +shop +Deployment\/cart +default +add Deployment.apps to target.kinds/);
  assert.match(stdout, /1 +NoTargetNamed .*find.patterns.*\(NodeReady 1\)/);
  assert.match(stdout, /1 +not a source +default +kept out by source.namespaces \(shop 1\)/);
  assert.doesNotMatch(stdout, /node-3\.d4/);
  assert.match(stdout, /Targets were not looked up/);
});

test("-o wide names the sources of each mirror, and lists the routine skips", async () => {
  const { stdout } = await cli(["explain", "-f", SAVED, "-o", "wide"]);
  assert.match(stdout, /Pod\/driver .* Normal +karpenter +default\/node-1.a1,default\/general-1.b2 /);
  assert.match(stdout, /NoTargetNamed .*Event default\/node-3\.d4/);
});

test("-n hides the name of an Event that is not named after its node", async () => {
  for (const name of ["rival-db-drain.1", "node-1.rival-db-drain.1"]) {
    const event = anEvent("pod shop/web is stuck", { metadata: { namespace: "default", name } });
    const { stdout } = await cli("explain -f - -n shop -o wide", JSON.stringify(event));
    assert.match(stdout, /Pod\/web/);
    assert.doesNotMatch(stdout, /rival/);
  }
});

test("-n shows one tenant's mirrors and skips, and no word of another's", async () => {
  const events = JSON.stringify([
    anEvent("waiting for pods shop/web, rival/db", { metadata: { namespace: "default", name: "node-1.1" } }),
    anEvent("pod rival/api is held by secret-team/lock"),
    anEvent("pod shop/cart waits for secret-team/db-0", {
      metadata: { namespace: "default", name: "merger.2" },
      involvedObject: { kind: "Deployment", namespace: "rival", name: "merger" },
      reason: "secret-team/Waiting",
    }),
    anEvent("stuck", {
      metadata: { namespace: "rival", name: "merger.1" },
      involvedObject: { kind: "Deployment", namespace: "rival", name: "merger" },
      related: { apiVersion: "apps/v1", kind: "Deployment", namespace: "shop", name: "cart" },
    }),
    anEvent("pod shop/own", { metadata: { namespace: "shop", name: "own.1" } }),
  ]);
  const spec = { source: { namespaces: ["default", "rival", "shop"], kinds: ["Node", "Deployment"] } };
  const args = [...withPolicy(spec), "-n", "shop"];
  const { items } = await explained(args, events);
  const hidden = { namespace: "", name: "" };
  assert.deepEqual(
    items.map(({ source, target, outcome }) => [source, target?.name, outcome]),
    [
      [{ namespace: "default", name: "node-1.1" }, "web", "DryRun"],
      [hidden, "cart", "DryRun"],
      [hidden, "cart", "KindNotSelected"],
      [{ namespace: "shop", name: "own.1" }, "own", "DryRun"],
    ],
  );
  for (const format of ["table", "wide", "json", "yaml"]) {
    const { stdout, stderr } = await cli(["explain", ...args, "-o", format], events);
    assert.doesNotMatch(stdout + stderr, /rival|merger|secret-team|db-0|Event \//);
    assert.match(stdout + stderr, /any a\/b was taken for another tenant's object/);
  }
  assert.match((await explained("-f -", events)).stderr, /whether these are namespaces: .*secret-team/);
});

test("what needs the pods on a node is left open, and says so", async () => {
  const spec = { source: { reasons: ["Rebooted"] }, find: { podsOnNode: {} } };
  const { items } = await explained(withPolicy(spec), JSON.stringify(anEvent("Rebooted", { reason: "Rebooted" })));
  assert.equal(items.length, 1);
  assert.equal(items[0]?.outcome, "Deferred");
  assert.match(items[0].why ?? "", /pods on the node, which were not looked up/);
});

test("what needs the object that the Event is about is left open, and says so", async () => {
  const spec = { source: { kinds: ["Node"] }, find: { subjectRefs: ["spec.claimRef"] } };
  const { items } = await explained(withPolicy(spec), JSON.stringify(anEvent("gone")));
  assert.deepEqual(
    items.map(({ outcome }) => outcome),
    ["Deferred"],
  );
  assert.match(items[0]?.why ?? "", /^find.subjectRefs needs the object that the Event is about/);
});

test("a custom resource is taken to exist, in the spelling that the Events give it", async () => {
  const rollout = { apiVersion: "argoproj.io/v1alpha1", kind: "Rollout", namespace: "shop", name: "cart" };
  const events = [anEvent("stuck", { related: rollout }), anEvent("waiting for widget shop/w")];
  const spec = { target: { kinds: ["rollouts.argoproj.io", "Widget.example.com"] } };
  const { items } = await explained(withPolicy(spec), JSON.stringify(events));
  assert.deepEqual(
    items.map(({ outcome, target }) => [outcome, target]),
    [
      ["DryRun", rollout],
      ["DryRun", { apiVersion: "", kind: "Widget", namespace: "shop", name: "w" }],
    ],
  );
});

test("a suspended policy mirrors nothing, and that is said", async () => {
  const { items, stderr } = await explained(withPolicy({ suspend: true }), JSON.stringify(anEvent("pod a/b")));
  assert.deepEqual(items, []);
  assert.match(stderr, /Policy mine is suspended/);
});

test("no field of an Event can drive the terminal, in a table, in JSON or in an error", async () => {
  const evil = "\x1b]0;x\x07\x9b2J\u202e\r";
  const events = [
    anEvent(`${evil} pod a/b`, { reason: evil }),
    anEvent("nothing", { reason: evil, metadata: { namespace: "default", name: evil } }),
    anEvent("elsewhere", { metadata: { namespace: evil, name: evil } }),
    anEvent("related", { related: { kind: evil, namespace: evil, name: evil } }),
    { kind: "Status", message: evil },
  ];
  for (const format of ["table", "wide", "json", "yaml"]) {
    const { stdout, stderr } = await cli(`explain -f - -o ${format}`, JSON.stringify(events));
    assert.match(stdout, /pod a\/b/);
    assert.doesNotMatch((stdout + stderr).replaceAll("\n", ""), /[\p{Cc}\p{Bidi_Control}]/u);
  }
});
