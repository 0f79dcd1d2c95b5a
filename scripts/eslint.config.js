import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import typescript from "typescript-eslint";

const SHARED = ["api", "runtime", "kube", "message", "policy", "targets", "events"];
const HOLD = ["hold/model", "hold/assess", "hold/advice", "hold/notify"];

/** Which folders of src/ each one may import, so that dependencies only ever point one way. */
const LAYERS = {
  api: [],
  runtime: [],
  kube: ["api", "runtime"],
  message: ["api"],
  policy: ["api", "runtime", "kube", "message"],
  targets: ["api", "runtime", "kube", "message", "policy"],
  events: ["api", "runtime", "kube", "message", "policy", "targets"],
  mirror: SHARED,
  // The files directly in hold/ read owners, for both the command and the operator.
  hold: [...SHARED, "hold/model", "hold/assess"],
  "hold/model": ["api"],
  "hold/assess": ["api", "hold/model"],
  "hold/advice": ["api", "message", "hold/model", "hold/assess"],
  "hold/notify": [...SHARED, "hold", ...HOLD],
  telemetry: ["api"],
  operator: [...SHARED, "mirror", "hold", ...HOLD, "telemetry"],
  cli: [...SHARED, "mirror", "hold", ...HOLD, "telemetry", "operator"],
};

const TYPES_ONLY = {
  group: ["@kubernetes/*"],
  allowTypeImports: true,
  message: "Outside src/kube, import only the client library's types.",
};

const layering = Object.entries(LAYERS).map(([layer, allowed]) => {
  const others = Object.keys(LAYERS).filter((other) => other !== layer && !allowed.includes(other));
  const group = others.map((other) => `**/${other.split("/").at(-1)}/*.ts`);
  const message = `src/${layer} may import only: ${allowed.join(", ") || "itself"}.`;
  const patterns = [...(group.length > 0 ? [{ group, message }] : []), ...(layer === "kube" ? [] : [TYPES_ONLY])];
  return {
    files: [`src/${layer}/**`],
    rules: { "no-restricted-imports": ["error", { patterns }] },
  };
});

export default defineConfig(
  { ignores: ["dist/"] },
  js.configs.recommended,
  { files: ["**/*.js"], languageOptions: { globals: { console: "readonly", process: "readonly", URL: "readonly" } } },
  {
    files: ["**/*.ts"],
    extends: [typescript.configs.strictTypeChecked, typescript.configs.stylisticTypeChecked],
    languageOptions: { parserOptions: { projectService: true, tsconfigRootDir: process.cwd() } },
    rules: {
      "@typescript-eslint/explicit-function-return-type": ["error", { allowExpressions: true }],
      // `import { type T }` still loads the module, and the client library's index is 60 MiB.
      "@typescript-eslint/no-import-type-side-effects": "error",
      "@typescript-eslint/restrict-template-expressions": ["error", { allowNumber: true }],
      "@typescript-eslint/switch-exhaustiveness-check": "error",
    },
  },
  ...layering,
  {
    // Tests need no annotations, so they get the rules that find mistakes and not those that ask for types.
    files: ["test/**/*.ts"],
    rules: {
      "@typescript-eslint/explicit-function-return-type": "off",
      "@typescript-eslint/no-confusing-void-expression": "off",
      "@typescript-eslint/no-unnecessary-condition": "off",
      "@typescript-eslint/no-unsafe-argument": "off",
      "@typescript-eslint/no-unsafe-assignment": "off",
      "@typescript-eslint/no-unsafe-call": "off",
      "@typescript-eslint/no-unsafe-member-access": "off",
      "@typescript-eslint/no-unsafe-return": "off",
      "@typescript-eslint/restrict-plus-operands": "off",
      "@typescript-eslint/restrict-template-expressions": "off",
      "@typescript-eslint/no-floating-promises": [
        "error",
        { allowForKnownSafeCalls: [{ from: "package", package: "node:test", name: ["test", "describe"] }] },
      ],
    },
  },
);
