import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { parse } from "yaml";
import { MAIN } from "../../scripts/lib/operator.ts";
import { run } from "../../scripts/lib/processes.ts";
import { DUE_STATES } from "../../src/api/policy-schema.ts";
import { buildProgram } from "../../src/cli/program.ts";
import { CAUTION_REASONS } from "../../src/hold/assess/cautions.ts";
import { WAIT_REASONS } from "../../src/hold/assess/waits.ts";
import { CAUSES } from "../../src/hold/assess/block.ts";

const PAGES = ["README.md", ...readdirSync("docs").map((name) => `docs/${name}`)];
const read = (page: string) => readFileSync(page, "utf8");
const yamlIn = (page: string) => Array.from(read(page).matchAll(/^```yaml\n(.*?)^```/gms), ([, block = ""]) => block);

function exists(file: string, anchor?: string) {
  if (!existsSync(file) || !anchor) return existsSync(file);
  return Array.from(read(file).matchAll(/^#+ (.*)/gm)).some(
    ([, title = ""]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-") === anchor,
  );
}

test("every policy shown in the docs is valid, those in Helm values too", async () => {
  const policies = PAGES.flatMap(yamlIn).flatMap((block) => {
    if (block.includes("kind: EventMirrorPolicy")) return [block];
    const { custom, overrides } = parse(block)?.policies ?? {};
    return Object.entries({ ...custom, ...overrides }).map(([name, spec]) =>
      JSON.stringify({ apiVersion: "eventmirror.dev/v1alpha1", kind: "EventMirrorPolicy", metadata: { name }, spec }),
    );
  });
  assert.ok(policies.length >= 4);

  const { code, stderr } = await run(process.execPath, [MAIN, "validate", "-"], { input: policies.join("\n---\n") });

  assert.equal(code, 0, stderr);
});

test("every command shown in the docs exists, and takes the flags shown", () => {
  const lines = PAGES.flatMap((page) => [
    ...read(page).matchAll(/(?:^|`|\$ |kubectl )event-mirror ([a-z]+ [^#`\n]*)/gm),
  ]);
  const shown = lines.map(([, line = ""]) => line.trim().split(/ +/)).filter((words) => words[1]?.startsWith("-"));
  assert.ok(shown.length >= 10);

  for (const [name, ...args] of shown) {
    const command = buildProgram().commands.find((it) => it.name() === name) ?? assert.fail(`no command ${name}`);
    assert.deepEqual(command.parseOptions(args).unknown, [], `${name} ${args.join(" ")}`);
  }
});

test("every state, caution and ready-made policy has its row", () => {
  const expected = {
    "docs/holds.md": [...DUE_STATES, ...CAUTION_REASONS],
    "docs/policies.md": readdirSync("manifests/policies").map((file) => path.parse(file).name),
  };
  for (const [page, names] of Object.entries(expected)) {
    assert.deepEqual(
      names.filter((name) => !read(page).includes(`| \`${name}\``)),
      [],
      page,
    );
  }
});

test("every cause and every wait has an entry that an alert can link to", () => {
  assert.deepEqual(
    [...CAUSES, ...WAIT_REASONS].filter((name) => !exists("docs/holds.md", name.toLowerCase())),
    [],
  );
});

test("every link within the project leads somewhere", () => {
  for (const page of [...PAGES, "test/fixtures/README.md"]) {
    for (const [link, file, anchor] of read(page).matchAll(/\]\((?!https:)([^)#]*)(?:#([^)]*))?\)/g)) {
      assert.ok(exists(file ? path.join(path.dirname(page), file) : page, anchor), `${page}: ${link}`);
    }
  }
});

test("every page that the code or a manifest names exists", () => {
  const files = ["src", "scripts", "manifests"].flatMap((folder) =>
    readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile()),
  );
  const broken = files
    .map(({ parentPath, name }) => path.join(parentPath, name))
    .flatMap((file) =>
      [...read(file).matchAll(/(?<![\w/])(docs\/[\w-]+\.md)(?:#([\w-]+))?/g)]
        .filter(([, page = "", anchor]) => !exists(page, anchor))
        .map(([link]) => `${file}: ${link}`),
    );

  assert.deepEqual(broken, []);
});
