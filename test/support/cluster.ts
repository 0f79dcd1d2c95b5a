/** One real control plane for a test file, with the shipped manifests applied. Its tests must pass in any order. */
import assert from "node:assert/strict";
import { after, before } from "node:test";
import type { TestContext } from "node:test";
import { collectionPath, type KubeEvent, type KubeObject, type ObjectMeta } from "../../scripts/lib/api.ts";
import { ControlPlane } from "../../scripts/lib/control-plane.ts";
import { eventually } from "../../scripts/lib/eventually.ts";
import { aNamespace, anEvent, aPod, aPolicy, blockedBy, unique } from "../../scripts/lib/objects.ts";
import { atSpeed, OperatorProcess } from "../../scripts/lib/operator.ts";
import { FaultProxy } from "../../scripts/lib/proxy.ts";

export { eventually };
export * from "../../scripts/lib/objects.ts";

export class Cluster {
  plane!: ControlPlane;
  /** How many times faster the operators' timers run. Their deadlines for requests shrink too, so keep it low. */
  speed = 1;
  /** The operator that was launched last, and its speed. */
  latest?: { operator: OperatorProcess; speed: number };

  get api() {
    return this.plane.api;
  }

  kubectl(command: string, input?: string) {
    return this.plane.kubectl(command.split(" "), input);
  }

  /** A new namespace's name. */
  async tenant(metadata: Partial<ObjectMeta> = {}) {
    return (await this.api.create(aNamespace(unique("team"), metadata))).metadata.name;
  }

  /** A pod in a new namespace. */
  async pod(metadata: Parameters<typeof aPod>[2] = {}) {
    return this.api.create(aPod(await this.tenant(), "web", metadata));
  }

  /** Karpenter says that this pod or PDB holds a node. */
  block(target: KubeObject, fields: Partial<KubeEvent> = {}) {
    return this.api.create(anEvent(blockedBy(target), fields));
  }

  /** A policy, which is deleted when the test ends. */
  async policy(t: TestContext, spec: object = {}, name = unique("policy")) {
    const policy = await this.api.create(aPolicy(name, spec));
    t.after(() => this.api.delete(policy).catch(() => undefined));
    return policy;
  }

  /** Waits until the policy's Ready condition has this reason and message for its latest spec, and returns it. */
  readiness(policy: KubeObject, reason: string, message = /^/) {
    return eventually(async () => {
      const { metadata, status } = (await this.api.get(policy)) as KubeObject & {
        status?: { observedGeneration: number; conditions: { status: string; reason: string; message: string }[] };
      };
      const condition = status?.conditions[0];
      assert.equal(condition?.reason, reason, condition?.message ?? "no status yet");
      assert.equal(status?.observedGeneration, metadata.generation);
      assert.match(condition.message, message);
      return condition;
    });
  }

  async proxy(t: TestContext) {
    const proxy = await FaultProxy.start(this.plane);
    t.after(() => proxy.close());
    return proxy;
  }

  /** The built operator, as the shipped ServiceAccount, logging every outcome. It is killed when the test ends. */
  async launch(t: TestContext, { flags = [], proxy, kubeconfig, command, speed = this.speed }: LaunchOptions = {}) {
    const config = kubeconfig ?? (await this.plane.operatorKubeconfig(proxy?.port));
    const operator = new OperatorProcess(
      config,
      ["--log-level=debug", ...flags],
      command ?? (speed === 1 ? undefined : atSpeed(speed)),
    );
    this.latest = { operator, speed: command ? 1 : speed };
    t.after(async () => {
      await operator.stop("SIGKILL");
      // A crash, or one of Node's warnings.
      if (operator.stderr) t.diagnostic(operator.stderr);
    });
    return operator;
  }

  /** A policy, and an operator that is ready and has accepted it. The sources of earlier tests are gone. */
  async mirroring(t: TestContext, spec: object = {}, options: LaunchOptions = {}) {
    await this.clearSources();
    const policy = await this.policy(t, spec);
    const operator = await this.launch(t, options);
    await eventually(async () => assert.ok((await this.api.get(policy)).status, JSON.stringify(operator.logs)));
    await operator.ready();
    return { operator, policy };
  }

  async clearSources() {
    await this.api.request("DELETE", "/api/v1/namespaces/default/events");
  }

  /** Ends the holds of earlier tests, which every new policy would have to tell before it got to this test's. */
  async clearNodes() {
    await this.api.request("DELETE", "/api/v1/nodes");
  }

  /** Sources and mirrors alike, for a test that looks at the whole cluster. */
  async clearEvents() {
    const events = await this.api.list("/api/v1/events");
    for (const namespace of new Set(events.map(({ metadata }) => metadata.namespace)))
      await this.api.request("DELETE", `/api/v1/namespaces/${namespace}/events`);
  }

  /** Takes our CRD away until the test ends. */
  async withoutCrd(t: TestContext) {
    t.after(() => this.plane.install());
    await this.kubectl("delete -f crds");
    await eventually(() => assert.rejects(this.api.list(collectionPath(aPolicy(""))), /: 404/));
  }

  async mirrorsOn({ kind, metadata }: KubeObject) {
    const mirrors = await this.api.mirrors(metadata.namespace);
    return mirrors.filter(
      ({ involvedObject }) => involvedObject.kind === kind && involvedObject.name === metadata.name,
    );
  }

  /** Waits until the object has exactly one mirror, with these fields, and returns it. */
  mirrorOn(target: KubeObject, fields: Record<string, unknown> = {}, timeoutMs?: number) {
    return eventually(async () => {
      const [mirror, ...others] = await this.mirrorsOn(target);
      const logs = this.latest?.operator.logs.slice(-10).map((line) => `\n${JSON.stringify(line)}`);
      assert.ok(
        mirror,
        `no mirror on ${target.kind} ${target.metadata.name}; the operator last said:${logs?.join("")}`,
      );
      assert.deepEqual(others, []);
      assert.deepEqual(Object.fromEntries(Object.keys(fields).map((field) => [field, mirror[field]])), fields);
      return mirror;
    }, timeoutMs);
  }
}

interface LaunchOptions {
  flags?: string[];
  proxy?: FaultProxy;
  kubeconfig?: string;
  /** In place of Node and the built program. */
  command?: string[];
  speed?: number;
}

/** `flags` go to the API server. */
export function useCluster({ install = true, flags = [] as string[], speed = 1 } = {}) {
  const cluster = Object.assign(new Cluster(), { speed });
  before(async () => {
    cluster.plane = await ControlPlane.start(...flags);
    if (install) await cluster.plane.install();
  });
  after(() => cluster.plane?.stop());
  return cluster;
}

/** Waits until the operator has logged this outcome for the source, and returns the line. */
export function outcomeOf(operator: OperatorProcess, source: KubeObject, outcome: string) {
  return eventually(() => {
    const lines = operator.logs.filter((line) => line.source?.name === source.metadata.name);
    const line = lines.find((candidate) => candidate.outcome === outcome);
    assert.ok(line, `no ${outcome} among: ${JSON.stringify(lines)}`);
    return line;
  });
}

/** All but those of a slow write, which a busy machine can bring about. */
export function warningsOf({ logs }: OperatorProcess) {
  return logs.flatMap(({ level, msg }) => (level === "warn" && !/^A write in \S+ took /.test(msg) ? msg : []));
}
