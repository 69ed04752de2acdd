// Builds all the JavaScript that ships into dist/.

import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import "./generate-idl.mjs";
import { declarations } from "./generate-types.mjs";
import { write } from "./write.mjs";

const root = fileURLToPath(new URL("..", import.meta.url));

const banner = { js: `/*! Holds fzstd:\n${readFileSync(join(root, "node_modules/fzstd/LICENSE"))}\n*/` };

/** Such code keeps its names for stack traces, but loses the comments that an application's bundler would read. */
const compact = { format: "iife", minifyWhitespace: true, minifySyntax: true, lineLimit: 120 };
const forExports = { ...compact, globalName: "runtime" };

const ENTRIES = [
  { source: "script.ts", output: "polyfill/webnn.js", ...compact },
  { source: "index.ts", output: "polyfill/webnn.mjs", format: "esm" },
  { source: "auto.ts", output: "polyfill/auto.mjs", format: "esm" },
  { source: "service-worker.ts", output: "polyfill/service-worker.mjs", format: "esm" },
  { source: "players/wasm-worker.js", output: "polyfill/webnn-worker.mjs", ...compact, format: "esm" },
  // For the wheel in a page that has no shim.
  { source: "scripts.js", output: "scripts.mjs", format: "esm" },
  // An export's index.mjs is its manifest followed by this.
  { source: "export/loader.js", output: "export/runtime.js", ...forExports },
  // A hub folder's onnxruntime.mjs is this, followed by its exports.
  { source: "onnxruntime/index.js", output: "export/onnxruntime.js", ...forExports, banner },
  { source: "download.js", output: "demos/download.js", format: "esm" },
];

/** Pyodide's scripts are beside the shim's in a bundle. */
const neighbours = {
  name: "neighbours",
  setup: ({ onResolve }) =>
    onResolve({ filter: /^pyodide\// }, ({ path }) => ({ path: `./${basename(path)}`, external: true })),
};

async function bundle({ source, output, ...options }, shimId = "") {
  const { outputFiles } = await build({
    absWorkingDir: root,
    entryPoints: [join("src", source)],
    ...options,
    bundle: true,
    target: "es2022",
    define: { SHIM_ID: JSON.stringify(shimId) },
    plugins: [neighbours],
    write: false,
  });
  return outputFiles[0].contents;
}

// A version does not tell two builds of a checkout apart. This does, in the shim and in its bundle's manifest.
const hash = createHash("sha256");
for (const entry of ENTRIES.filter(({ output }) => output.startsWith("polyfill/webnn")))
  hash.update(await bundle(entry));
const shimId = hash.digest("hex").slice(0, 16);
write(join(root, "dist/shim-id.txt"), shimId);

await Promise.all(ENTRIES.map(async (entry) => write(join(root, "dist", entry.output), await bundle(entry, shimId))));
write(join(root, "dist/export/public.d.mts"), readFileSync(join(root, "src/export/public.d.mts")));
write(join(root, "dist/polyfill/webnn.d.mts"), declarations); // last, since built.py takes its time for the build's
