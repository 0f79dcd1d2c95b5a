/** A validating admission webhook on loopback, which makes the writes of Events in some namespaces slow. */
import { once } from "node:events";
import type { IncomingMessage, ServerResponse } from "node:http";
import https from "node:https";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { collectionPath, type KubeObject } from "./api.ts";
import type { ControlPlane } from "./control-plane.ts";
import { eventually } from "./eventually.ts";
import { anEvent, unique } from "./objects.ts";

/** Milliseconds until a write is allowed. A write that hangs ends when its client or the API server gives up. */
export type Delay = number | "hang";

interface AdmissionReview {
  request: { uid: string; namespace: string; dryRun?: boolean };
}

/** The most that the API server allows. After it, the failure is ignored and the write goes through. */
const TIMEOUT_SECONDS = 30;

export class SlowWebhook {
  /** The namespace of each write that has ended, whether it was allowed or given up. */
  readonly ended: string[] = [];
  readonly #server: https.Server;
  /** The writes that wait, each with the function that allows it. */
  readonly #held = new Map<ServerResponse, () => void>();
  #delay: Delay;
  #isCalled = false;

  private constructor(plane: ControlPlane, delay: Delay) {
    this.#delay = delay;
    // The API server's own certificate is good for 127.0.0.1.
    this.#server = https.createServer(plane.tls, (request, response) => {
      this.#review(request, response).catch(() => response.destroy());
    });
  }

  /** Resolves once the API server calls it. The namespaces must exist. */
  static async start(plane: ControlPlane, namespaces: readonly string[], delay: Delay): Promise<SlowWebhook> {
    const webhook = new SlowWebhook(plane, delay);
    await once(webhook.#server.listen(0, "127.0.0.1").unref(), "listening");
    const { port } = webhook.#server.address() as AddressInfo;
    await plane.api.create(aConfiguration(port, plane.tls.cert, namespaces));

    const namespace = namespaces[0];
    const probe = anEvent("Is the webhook called yet?", {
      metadata: { namespace, name: "probe" },
      involvedObject: { kind: "Pod", namespace, name: "probe" },
    });
    await eventually(async () => {
      await plane.api.request("POST", `${collectionPath(probe)}?dryRun=All`, probe);
      if (!webhook.#isCalled) throw new Error("The API server does not call the webhook");
    });
    return webhook;
  }

  /** How many writes wait now. */
  get holding(): number {
    return this.#held.size;
  }

  /** Allows the writes that wait, and all later ones at once. */
  release(): void {
    this.#delay = 0;
    for (const allow of this.#held.values()) allow();
  }

  /** The configuration stays, and does no harm: the API server ignores a webhook that it cannot reach. */
  close(): void {
    this.#server.close().closeAllConnections();
  }

  async #review(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const { uid, namespace, dryRun } = ((await json(incoming)) as AdmissionReview).request;
    const allow = (): void => {
      if (response.writableEnded) return;
      const review = { apiVersion: "admission.k8s.io/v1", kind: "AdmissionReview", response: { uid, allowed: true } };
      response.setHeader("content-type", "application/json").end(JSON.stringify(review));
    };
    this.#isCalled = true;
    if (dryRun) {
      allow();
      return;
    }

    this.#held.set(response, allow);
    const timer = this.#delay === "hang" ? undefined : setTimeout(allow, this.#delay);
    response.once("close", () => {
      clearTimeout(timer);
      this.#held.delete(response);
      this.ended.push(namespace);
    });
  }
}

function aConfiguration(port: number, cert: string, namespaces: readonly string[]): KubeObject {
  const webhook = {
    name: "slow.example.com",
    clientConfig: { url: `https://127.0.0.1:${port}/`, caBundle: Buffer.from(cert).toString("base64") },
    rules: [{ apiGroups: [""], apiVersions: ["v1"], resources: ["events"], operations: ["CREATE", "UPDATE"] }],
    namespaceSelector: {
      matchExpressions: [{ key: "kubernetes.io/metadata.name", operator: "In", values: namespaces }],
    },
    failurePolicy: "Ignore",
    timeoutSeconds: TIMEOUT_SECONDS,
    sideEffects: "None",
    admissionReviewVersions: ["v1"],
  };
  return {
    apiVersion: "admissionregistration.k8s.io/v1",
    kind: "ValidatingWebhookConfiguration",
    metadata: { name: unique("slow") },
    webhooks: [webhook],
  };
}
