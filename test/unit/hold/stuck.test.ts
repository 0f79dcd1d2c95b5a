/** Small clusters in states that users reported, or that the rules describe. */
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { nodesIn } from "./support.ts";

interface Case {
  name: string;
  at: string;
  flags: string[];
  items: object[];
  holds:
    | {
        node: string;
        holder: string;
        cause: string;
        fix?: boolean;
        managedBy?: string;
        say?: string[];
        neverSay?: string[];
        unready?: string[];
      }[]
    | null;
  cautions: string[] | null;
}

const lines = ["stuck", "stuck-2", "stuck-recorded"].flatMap((file) =>
  readFileSync(`test/fixtures/${file}.jsonl`, "utf8").trim().split("\n"),
);

const cases = lines.map((line) => JSON.parse(line) as Case).filter(({ holds, cautions }) => holds ?? cautions);

for (const { name, at, flags, items, ...expected } of cases) {
  test(`the answer for ${name} names what keeps the node, and a cure that fits`, async () => {
    const nodes = await nodesIn(["--at", at, ...flags].join(" "), ...items);
    const cautions = nodes.flatMap((it) => it.cautions.map(({ reason }) => reason));
    if (expected.cautions) assert.deepEqual(cautions.sort(), expected.cautions);
    if (!expected.holds) return;

    const holds = nodes.flatMap((it) => it.holds);
    assert.deepEqual(
      holds.map(({ node, holder, cause }) => [node, `${holder.kind} ${holder.namespace}/${holder.name}`, cause]),
      expected.holds.map(({ node, holder, cause }) => [node, holder, cause]),
    );
    for (const [index, { holder, message, managedBy, unready, fix }] of holds.entries()) {
      const wanted = expected.holds[index];
      for (const pattern of wanted?.say ?? []) assert.match(message, new RegExp(pattern, "i"));
      for (const pattern of wanted?.neverSay ?? []) assert.doesNotMatch(message, new RegExp(pattern, "i"));
      if (holder.kind === "Pod") continue;
      assert.deepEqual(
        [managedBy, unready?.map((it) => `${it.name} ${it.reason}`), fix !== undefined],
        [wanted?.managedBy, wanted?.unready, wanted?.fix],
      );
    }
  });
}
