import assert from "node:assert/strict";
import { Readable } from "node:stream";
import { test } from "node:test";
import fc from "fast-check";
import { lines } from "../../../src/kube/response.ts";
import { SEEDED } from "../../support/decide.ts";

async function read(chunks: Buffer[], maxBytes = 1 << 20) {
  const result = [];
  for await (const line of lines(Readable.from(chunks), maxBytes)) result.push(line);
  return result;
}

test("lines come out whole wherever the stream is split, also inside a character", async () => {
  const line = fc.string({ unit: "grapheme" }).map((text) => JSON.stringify({ text: `é😀\n${text}` }));
  await fc.assert(
    fc.asyncProperty(fc.array(line, { maxLength: 6 }), fc.array(fc.nat()), async (sent, cuts) => {
      const bytes = Buffer.from(`${sent.map((text) => `${text}\n`).join("")}{"cut off`);
      const ends = [...cuts.map((cut) => cut % bytes.length).sort((a, b) => a - b), bytes.length];
      assert.deepEqual(await read(ends.map((end, at) => bytes.subarray(ends[at - 1] ?? 0, end))), sent);
    }),
    SEEDED,
  );
});

test("a line past the bound is refused before it ends", async () => {
  assert.deepEqual(await read([Buffer.from("1234\n\n12"), Buffer.from("34\n")], 4), ["1234", "1234"]);
  await assert.rejects(read([Buffer.from("123"), Buffer.from("45")], 4), /over 4 bytes/);
});
