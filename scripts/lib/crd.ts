import * as z from "zod";
import { GROUP, POLICY_KIND, POLICY_PLURAL, VERSION } from "../../src/api/names.ts";
import { specSchema, statusSchema } from "../../src/api/policy-schema.ts";

/** The dialect of OpenAPI that a CRD takes. */
function structural(schema: z.ZodType): object {
  return z.toJSONSchema(schema, {
    target: "openapi-3.0",
    io: "input",
    override: ({ jsonSchema }) => {
      // The API server prunes unknown fields, and kubectl refuses them, without being told to.
      if (jsonSchema.additionalProperties === false) delete jsonSchema.additionalProperties;
      if (jsonSchema.type !== "integer") return;
      delete jsonSchema.minimum;
      delete jsonSchema.maximum;
      jsonSchema.format = "int64";
    },
  });
}

interface Schema {
  properties?: Record<string, Schema>;
  items?: Schema;
  enum?: unknown[];
}

/** Counts the fields and the enumerated values. No release removes one, so a CRD with fewer is an older one. */
function sizeOf({ properties = {}, items, enum: values = [] }: Schema): number {
  const children = [...Object.values(properties), ...(items ? [items] : [])];
  return children.reduce((size, child) => size + 1 + sizeOf(child), values.length);
}

export function policyCrd(): object {
  const [spec, status] = [structural(specSchema), structural(statusSchema)];
  const ready = '.status.conditions[?(@.type=="Ready")]';
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${POLICY_PLURAL}.${GROUP}` },
    spec: {
      group: GROUP,
      scope: "Cluster",
      names: {
        kind: POLICY_KIND,
        listKind: `${POLICY_KIND}List`,
        plural: POLICY_PLURAL,
        singular: POLICY_KIND.toLowerCase(),
        shortNames: ["emp"],
      },
      versions: [
        {
          name: VERSION,
          served: true,
          storage: true,
          subresources: { status: {} },
          additionalPrinterColumns: [
            { name: "Ready", type: "string", jsonPath: `${ready}.status` },
            { name: "Reason", type: "string", jsonPath: `${ready}.reason` },
            { name: "Last mirror", type: "date", jsonPath: ".status.lastMirrorTime" },
            { name: "Age", type: "date", jsonPath: ".metadata.creationTimestamp" },
            { name: "Message", type: "string", jsonPath: `${ready}.message`, priority: 1 },
          ],
          schema: {
            openAPIV3Schema: {
              type: "object",
              // The chart's crd-guard.yaml refuses an update that lowers this number. An annotation would not do:
              // it can have another field manager, and then stays behind when the schema is replaced.
              title: `Schema size ${sizeOf({ properties: { spec, status } })}`,
              description:
                "An EventMirrorPolicy copies Events about Nodes and other cluster-scoped objects " +
                "onto the namespaced objects that they concern, where those objects' tenants can see them.",
              properties: {
                apiVersion: { type: "string" },
                kind: { type: "string" },
                // The name becomes a label's value on each mirror.
                metadata: { type: "object", properties: { name: { type: "string", maxLength: 63 } } },
                spec: { ...spec, default: {} },
                status,
              },
            },
          },
        },
      ],
    },
  };
}
