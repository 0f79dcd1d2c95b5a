/** Holds that keep beginning and ending while something goes wrong, and the check that each was told and ended once. */
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { HttpError, type Api, type KubeObject } from "./api.ts";
import { eventually } from "./eventually.ts";
import { aNode, budgetStatus, cordoned, holdEvents, running } from "./nodes.ts";
import { aNamespace, aPdb, aPod, unique } from "./objects.ts";

export const EAGER_HOLDS = { holds: { after: "0s" }, mirror: { minInterval: "0s" } };

const STEP_MS = 1000;

/** Each hold is a budget over one pod on a cordoned node. One in four stands for good, and the rest end once told. */
export class HoldTraffic {
  readonly #api: Api;
  readonly #namespace = unique("holds");
  readonly #names: string[] = [];
  readonly #ended = new Set<string>();
  readonly #running: Promise<void>;
  #stopped = false;

  constructor(api: Api) {
    this.#api = api;
    this.#running = this.#run();
    // `stop` reports it.
    this.#running.catch(() => undefined);
  }

  get size(): number {
    return this.#names.length;
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    await this.#running;
  }

  /** Stops, and waits until every holder has been told, and exactly those that let go have heard of it, once. */
  async verify(timeoutMs: number): Promise<void> {
    await this.stop();
    assert.ok(this.#ended.size > 0, "no hold was ended");
    const expected = [
      ...this.#names.map((name) => `HoldingNode ${name}`),
      ...[...this.#ended].map((name) => `HoldEnded ${name} x1`),
    ];
    await eventually(
      async () => {
        const found = (await holdEvents(this.#api, this.#namespace)).map(
          ({ reason = "", involvedObject, count = 0 }) =>
            `${reason} ${involvedObject.name ?? ""}${reason === "HoldEnded" ? ` x${count}` : ""}`,
        );
        assert.deepEqual(found.sort(), expected.sort());
      },
      timeoutMs,
      250,
    );
  }

  async #run(): Promise<void> {
    const namespace = this.#namespace;
    await this.#create(aNamespace(namespace));
    for (let step = 0; !this.#stopped; step++) {
      const name = `${namespace}-${step}`;
      const [pod, budget] = [aPod(namespace, name, { node: name, labels: { app: name } }), aPdb(namespace, name)];
      for (const object of [aNode(name, cordoned()), pod, budget]) await this.#create(object);
      await this.#retry(() => this.#api.patch(pod, running(), "status"));
      await this.#retry(() => this.#api.patch(budget, budgetStatus(), "status"));
      this.#names.push(name);
      await this.#endTheTold();
      await sleep(STEP_MS);
    }
  }

  async #endTheTold(): Promise<void> {
    const events = await eventually(() => holdEvents(this.#api, this.#namespace), 120_000);
    for (const { reason, involvedObject } of events) {
      const { name = "" } = involvedObject;
      assert.ok(reason !== "HoldEnded" || this.#ended.has(name), `${name} heard of an end while it still held`);
    }
    for (const { name = "" } of events.map(({ involvedObject }) => involvedObject)) {
      const at = this.#names.indexOf(name);
      // Some steps later, so that the fault of the moment is another than the one that it was told under.
      if (this.#ended.has(name) || at % 4 === 0 || at > this.size - 5) continue;
      this.#ended.add(name);
      const ways = [aPod(this.#namespace, name), aPdb(this.#namespace, name), aNode(name)];
      await this.#retry(() => this.#api.delete(ways[(at % 4) - 1] ?? aNode(name)));
    }
  }

  #create(object: KubeObject): Promise<void> {
    return this.#retry(() => this.#api.create(object));
  }

  /** The API server may be restarting, and may have done what we asked before it went. */
  async #retry(request: () => Promise<unknown>): Promise<void> {
    const isDone = (error: unknown): boolean =>
      error instanceof HttpError && /^(POST.*: 409|DELETE.*: 404)/.test(error.message);
    await eventually(
      () =>
        request().catch((error: unknown) => {
          if (!isDone(error)) throw error;
        }),
      120_000,
    );
  }
}
