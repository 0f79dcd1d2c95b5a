import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { parse } from "yaml";
import { output, scratchFolder } from "../../../scripts/lib/processes.ts";
import { PROGRAM_VERSION } from "../../../src/api/version.ts";

const TAG = `v${PROGRAM_VERSION}`;
const workflow = parse(readFileSync(".github/workflows/release.yaml", "utf8"));
const PLATFORMS: string[] = workflow.jobs.executable.strategy.matrix.include
  .map(({ platform }: { platform: string }) => platform)
  .sort();

async function archive(built: string) {
  const OUT = scratchFolder();
  const env = { PATH: process.env.PATH, OUT, TAG, REGISTRY: "example.invalid", REPOSITORY: "Acme/Mirror" };
  await output("scripts/release.sh", ["archive", built], { env });
  return OUT;
}

test("the krew manifest and the checksums describe an archive for each platform of the workflow", async () => {
  const built = scratchFolder();
  for (const platform of PLATFORMS) {
    mkdirSync(path.join(built, platform));
    const program = `kubectl-event_mirror${platform.startsWith("windows") ? ".exe" : ""}`;
    for (const file of [program, "THIRD-PARTY-NOTICES.txt"]) writeFileSync(path.join(built, platform, file), platform);
  }

  const out = await archive(built);

  const { spec } = parse(readFileSync(path.join(out, "event-mirror.yaml"), "utf8"));
  const checksums = readFileSync(path.join(out, "checksums.txt"), "utf8").split("\n");
  const platforms = [];
  for (const { selector, uri, sha256, bin } of spec.platforms) {
    const name = uri.replace(`https://github.com/Acme/Mirror/releases/download/${TAG}/`, "");
    const file = path.join(out, name);
    const platform = `${selector.matchLabels.os}-${selector.matchLabels.arch}`;
    assert.equal(sha256, createHash("sha256").update(readFileSync(file)).digest("hex"));
    assert.ok(checksums.includes(`${sha256}  ${name}`), name);
    assert.equal(await output("tar", ["-xzOf", file, bin]), platform);
    assert.match(await output("tar", ["-tvzf", file, bin]), /^-rwxr-xr-x/);
    platforms.push(platform);
  }
  assert.deepEqual(platforms, PLATFORMS);
  assert.equal(spec.version, TAG);
});

test("a folder with no executable is refused", async () => {
  await assert.rejects(archive(scratchFolder()), /exited with 2: error: there is no .*kubectl-event_mirror/);
});
