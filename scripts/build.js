// Bundles src/ into dist/. One bundle starts faster, and in less memory, than the same code from node_modules.
import { chmodSync, readdirSync, rmSync } from "node:fs";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const root = fileURLToPath(new URL("..", import.meta.url));
const outdir = path.join(root, "dist");

/**
 * Of the client library we use the in-cluster configuration and two readers. Their files import every generated API,
 * and packages for YAML, proxies and logins, which would cost each start time and memory.
 */
const credentialsOnly = {
  name: "credentials-only",
  setup(bundler) {
    const filter = /^(\.\/gen\/index\.js|node-fetch|js-yaml|hpagent|socks-proxy-agent|openid-client|jsonpath-plus)$/;
    bundler.onResolve({ filter }, ({ path: name, importer }) =>
      /client-node[\\/]dist[\\/]/.test(importer) ? { path: name, namespace: "left-out" } : undefined,
    );
    bundler.onLoad({ filter: /./, namespace: "left-out" }, () => ({ contents: "module.exports = {};" }));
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
