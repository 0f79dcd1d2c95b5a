import assert from "node:assert/strict";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import net from "node:net";
import path from "node:path";
import { test, type TestContext } from "node:test";
import { eventually } from "../../../scripts/lib/eventually.ts";
import { MAIN } from "../../../scripts/lib/operator.ts";
import { scratchFolder, start, stop } from "../../../scripts/lib/processes.ts";
import { Credentials } from "../../../src/kube/credentials.ts";

/** A shell script whose child prints what the test sends it. The connection closes when that child ends. */
async function pluginFor(t: TestContext) {
  const runs: net.Socket[] = [];
  const server = net.createServer((socket) => runs.push(socket.resume()));
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => {
    server.close();
    for (const socket of runs) socket.destroy();
  });
  const relay = `net.connect(${(server.address() as net.AddressInfo).port}, "127.0.0.1").pipe(process.stdout)`;
  const exec = { command: "sh", args: ["-c", '"$0" -e "$1"; true', process.execPath, relay] };
  const kubeconfig = path.join(scratchFolder(), "kubeconfig");
  writeFileSync(kubeconfig, JSON.stringify({ users: [{ name: "me", user: { exec } }] }));

  const nextRun = async () => (await once(server, "connection"))[0] as net.Socket;
  const answer = async (status: object) => void (await nextRun()).end(JSON.stringify({ status }));
  return { options: { kubeconfig, server: "https://127.0.0.1:1", user: "me" }, runs, nextRun, answer };
}

function skippingTime(t: TestContext) {
  let skippedMs = 0;
  for (const clock of [performance, Date]) {
    const now = clock.now.bind(clock);
    t.mock.method(clock, "now", () => now() + skippedMs);
  }
  return (ms: number) => (skippedMs += ms);
}

const tokenOf = async (credentials: Credentials) => (await credentials.get()).headers.authorization;

test("a hung plugin is killed, with all that it started", async (t) => {
  const { options, nextRun } = await pluginFor(t);
  t.mock.timers.enable({ apis: ["setTimeout"] });
  const refusal = assert.rejects(new Credentials(options).get(), /sh was killed: it gave no answer in 55 s/);
  const run = await nextRun();

  t.mock.timers.tick(55_000);

  await Promise.all([refusal, once(run, "close")]);
});

test("a plugin does not outlive a command that is told to end", async (t) => {
  const { options, nextRun } = await pluginFor(t);
  const flags = Object.entries(options).map(([name, value]) => `--${name}=${value}`);
  const command = start(process.execPath, [MAIN, "report", ...flags]);
  const run = await nextRun();

  await Promise.all([once(run, "close"), stop(command, "SIGTERM")]);

  assert.equal(command.signalCode, "SIGTERM");
});

test("a credential is kept until it expires, and one with no time until a 401", async (t) => {
  const { options, runs, answer } = await pluginFor(t);
  const skip = skippingTime(t);
  const credentials = new Credentials(options);
  void answer({ token: "first", expirationTimestamp: new Date(Date.now() + 30_000).toISOString() });
  assert.equal(await tokenOf(credentials), "Bearer first");

  skip(31_000);
  void answer({ token: "second" });
  await eventually(async () => assert.equal(await tokenOf(credentials), "Bearer second"));

  skip(3_600_000);
  const kept = await credentials.get();
  await eventually(async () => assert.notEqual(await credentials.get(), kept));
  assert.deepEqual([await tokenOf(credentials), runs.length], ["Bearer second", 2]);

  credentials.reload();
  void answer({ token: "third" });
  assert.equal(await tokenOf(credentials), "Bearer third");
});

test("a 401 starts no second plugin while the first waits for its user", async (t) => {
  const { options, nextRun } = await pluginFor(t);
  const credentials = new Credentials(options);
  const first = credentials.get();
  const run = await nextRun();

  credentials.reload();

  assert.equal(credentials.get(), first);
  run.end(JSON.stringify({ status: { token: "only" } }));
  assert.equal(await tokenOf(credentials), "Bearer only");
});
