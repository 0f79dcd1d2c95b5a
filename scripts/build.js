// Bundles src/ into dist/. One bundle starts faster, and in less memory, than the same code from node_modules.
import { chmodSync, readdirSync, rmSync } from "node:fs";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const root = fileURLToPath(new URL("..", import.meta.url));
const outdir = path.join(root, "dist");

/**
 * The client library's KubeConfig imports every generated API and node-fetch, for two methods that we never call:
 * makeApiClient and applyToFetchOptions.
 */
const credentialsOnly = {
  name: "credentials-only",
  setup(bundler) {
    bundler.onResolve({ filter: /^(node-fetch|\.\/gen\/index\.js)$/ }, ({ path: name, importer }) =>
      /client-node[\\/]dist[\\/]config\.js$/.test(importer) ? { path: name, namespace: "left-out" } : undefined,
    );
    bundler.onLoad({ filter: /./, namespace: "left-out" }, () => ({
      contents: `function leftOut() { throw new Error("The generated API clients are not in this bundle"); }
        export { leftOut as Headers, leftOut as createConfiguration, leftOut as ServerConfiguration };`,
    }));
  },
};

/** `import` reads every export of a built-in module, the lazy ones too. For node:http on Node 24 that takes 10 MiB. */
const lazyBuiltIns = {
  name: "lazy-built-ins",
  setup(bundler) {
    bundler.onResolve({ filter: /^node:/ }, ({ path: name, kind }) =>
      kind === "import-statement" ? { path: name, namespace: "required" } : undefined,
    );
    bundler.onLoad({ filter: /./, namespace: "required" }, ({ path: name }) => ({
      contents: `module.exports = require("${name}");`,
    }));
  },
};

const { metafile } = await build({
  metafile: true,
  absWorkingDir: root,
  entryPoints: ["src/main.ts"],
  outdir,
  bundle: true,
  splitting: true,
  format: "esm",
  platform: "node",
  target: "node20.19",
  // V8 keeps the source in memory. Names stay, so that a stack trace still reads.
  minifyWhitespace: true,
  minifySyntax: true,
  lineLimit: 200,
  legalComments: "linked",
  // The CommonJS dependencies require Node's own modules.
  banner: {
    js: 'import { createRequire as requireFor } from "node:module"; const require = requireFor(import.meta.url);',
  },
  // Its main file hides its imports from a bundler.
  alias: { "jsonc-parser": "jsonc-parser/lib/esm/main.js" },
  plugins: [credentialsOnly, lazyBuiltIns],
  logLevel: "warning",
});
chmodSync(path.join(outdir, "main.js"), 0o755);

// Chunks are named by their content. The old ones go last, so that dist/ works throughout a rebuild.
for (const file of readdirSync(outdir)) {
  if (!(`dist/${file}` in metafile.outputs)) rmSync(path.join(outdir, file), { recursive: true, force: true });
}
