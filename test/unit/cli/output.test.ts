import assert from "node:assert/strict";
import { test } from "node:test";
import { age } from "../../../src/api/age.ts";
import { table, type Column } from "../../../src/cli/output/layout.ts";
import { screenOf } from "../../../src/cli/output/terminal.ts";

const columns: Column<string[]>[] = ["OBJECT", "MESSAGE"].map((heading, at) => ({
  heading,
  text: (row) => row[at] ?? "",
}));
const laid = (width: number, ...rows: string[][]) => [
  ...table(columns, rows, screenOf({ isTTY: true, columns: width }, { NO_COLOR: "1" })),
];
const ROW = ["Pod/checkout-7d9f-x2k4p", "Cannot disrupt the node, because a budget prevents pod evictions"];

test("with room, the message wraps beside the other columns", () => {
  assert.deepEqual(laid(70, ROW), [
    "OBJECT                   MESSAGE",
    "Pod/checkout-7d9f-x2k4p  Cannot disrupt the node, because a budget",
    "                         prevents pod evictions",
  ]);
});

test("without room, it goes below, and a name keeps both of its ends", () => {
  assert.deepEqual(laid(20, ROW).slice(1, 3), ["Pod/checko…d9f-x2k4p", "    Cannot disrupt"]);
});

test("at any width, no line is too long and no letter of the message is lost", () => {
  for (let width = 10; width <= 120; width++) {
    const lines = laid(width, ROW);
    assert.ok(Math.max(...lines.map(({ length }) => length)) <= width, `at ${width}`);
    assert.ok(lines.join("").replaceAll(" ", "").endsWith(String(ROW[1]).replaceAll(" ", "")), `at ${width}`);
  }
});

test("a wide character takes two columns", () => {
  assert.deepEqual(laid(14, ["a", "节点无法中断排空"]).slice(2), ["    节点无法中", "    断排空"]);
});

test("colour and width follow the terminal and NO_COLOR", () => {
  const red = (isTTY: boolean, env = {}) => screenOf({ isTTY }, env).paint("red", "x");
  assert.equal(red(true), "\x1b[31mx\x1b[0m");
  assert.deepEqual([red(false), red(true, { NO_COLOR: "1" }), red(true, { TERM: "dumb" })], ["x", "x", "x"]);
  assert.equal(screenOf({ isTTY: false, columns: 80 }).width, Infinity);
});

test("an age has its two largest units", () => {
  const ages = [-5, 59, 60, 3725, 90_061].map((seconds) => age(seconds * 1000));
  assert.deepEqual(ages, ["0s", "59s", "1m", "1h2m", "1d1h"]);
});
