/** What the nodes of the stuck clusters wait for. stuck.test.ts checks their holds. */
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import type { NodeWithEvidence } from "./pool-support.ts";
import { itemsOf } from "./support.ts";

interface Case {
  name: string;
  at: string;
  flags: string[];
  items: object[];
  waitingFor?: Record<string, string[]> | null;
  nodeSays?: string[] | null;
}

const cases = ["stuck", "stuck-2", "stuck-recorded"]
  .flatMap((file) => readFileSync(`test/fixtures/${file}.jsonl`, "utf8").trim().split("\n"))
  .map((line) => JSON.parse(line) as Case);

for (const { name, at, flags, items, waitingFor, nodeSays } of cases) {
  if (!waitingFor) continue;
  test(`each node of ${name} waits for the right things`, async () => {
    const nodes = await itemsOf<NodeWithEvidence>(["--by node --at", at, ...flags].join(" "), ...items);
    const listed = Object.keys(waitingFor).map((name) => nodes.find(({ node }) => node === name));
    assert.deepEqual(
      listed.map((it) => it?.waitingFor.map(({ reason }) => reason)),
      Object.values(waitingFor),
    );
    const { waitingFor: waits = [], evidence = [] } = listed.at(-1) ?? {};
    const said = [...waits, ...evidence].map(({ message }) => message).join("\n");
    for (const pattern of nodeSays ?? []) assert.match(said, new RegExp(pattern, "i"));
    assert.doesNotMatch(JSON.stringify(nodes), /Node isn't initialized/);
  });
}
