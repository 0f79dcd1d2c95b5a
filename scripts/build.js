// Bundles src/ into dist/. One bundle starts faster, and in less memory, than the same code from node_modules.
import { chmodSync, readdirSync, rmSync } from "node:fs";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const root = fileURLToPath(new URL("..", import.meta.url));
const outdir = path.join(root, "dist");

/**
 * The client library's configuration imports every generated API, and packages for HTTP, YAML, proxies and logins, which
 * would cost each start 10 MiB. So the files that we do not reach are shaken out, and a package loads when first used.
 */
const lazyClientLibrary = {
  name: "lazy-client-library",
  setup(bundler) {
    bundler.onResolve({ filter: /^(\.|[\w-]+$)/, namespace: "file" }, ({ path: name, importer, resolveDir }) => {
      if (!/client-node[\\/]dist[\\/]/.test(importer)) return undefined;
      return name.startsWith(".")
        ? { path: path.resolve(resolveDir, name), sideEffects: false }
        : { path: name, namespace: "on-first-use", pluginData: resolveDir };
    });
    // esbuild copies a module's own properties when it is imported, and leaves its prototype to be asked later.
    bundler.onLoad({ filter: /./, namespace: "on-first-use" }, ({ path: name, pluginData: resolveDir }) => ({
      resolveDir,
      contents: `const get = (_, key) => (key === "__esModule" ? undefined : require("${name}")[key]);
        module.exports = Object.create(new Proxy({}, { get }));`,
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

/** What dist/ and the executable (scripts/executable.ts) have in common, so that they are the same program. */
export const bundleOptions = {
  absWorkingDir: root,
  entryPoints: ["src/main.ts"],
  bundle: true,
  platform: "node",
  target: "node20.19",
  // V8 keeps the source in memory. Names stay, so that a stack trace still reads.
  minifyWhitespace: true,
  minifySyntax: true,
  lineLimit: 200,
  plugins: [lazyClientLibrary, lazyBuiltIns],
  logLevel: "warning",
};

const { metafile } = await build({
  ...bundleOptions,
  metafile: true,
  outdir,
  splitting: true,
  format: "esm",
  legalComments: "linked",
  // The CommonJS dependencies require Node's own modules.
  banner: {
    js: 'import { createRequire as requireFor } from "node:module"; const require = requireFor(import.meta.url);',
  },
});
chmodSync(path.join(outdir, "main.js"), 0o755);

// Chunks are named by their content. The old ones go last, so that dist/ works throughout a rebuild.
for (const file of readdirSync(outdir)) {
  if (!(`dist/${file}` in metafile.outputs)) rmSync(path.join(outdir, file), { recursive: true, force: true });
}
