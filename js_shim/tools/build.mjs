// Builds all the JavaScript that ships into dist/.

import { readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import "./generate-idl.mjs";
import { declarations } from "./generate-types.mjs";
import { write } from "./write.mjs";

const root = fileURLToPath(new URL("..", import.meta.url));

const ENTRIES = [
  { source: "script.ts", output: "polyfill/webnn.js", format: "iife" },
  { source: "index.ts", output: "polyfill/webnn.mjs", format: "esm" },
  { source: "auto.ts", output: "polyfill/auto.mjs", format: "esm" },
  { source: "service-worker.ts", output: "polyfill/service-worker.mjs", format: "esm" },
  { source: "players/wasm-worker.js", output: "polyfill/webnn-worker.mjs", format: "esm" },
  // For the wheel in a page that has no shim.
  { source: "scripts.js", output: "scripts.mjs", format: "esm" },
  // An export's index.mjs is its manifest followed by this.
  { source: "export/loader.js", output: "export/runtime.js", format: "iife", globalName: "runtime" },
];

/** Pyodide's scripts are beside the shim's in a bundle. */
const neighbours = {
  name: "neighbours",
  setup: ({ onResolve }) =>
    onResolve({ filter: /^pyodide\// }, ({ path }) => ({ path: `./${basename(path)}`, external: true })),
};

async function bundle({ source, output, ...options }) {
  const { outputFiles } = await build({
    absWorkingDir: root,
    entryPoints: [join("src", source)],
    ...options,
    bundle: true,
    target: "es2022",
    plugins: [neighbours],
    write: false,
  });
  write(join(root, "dist", output), outputFiles[0].contents);
}

await Promise.all(ENTRIES.map(bundle));
write(join(root, "dist/export/public.d.mts"), readFileSync(join(root, "src/export/public.d.mts")));
write(join(root, "dist/polyfill/webnn.d.mts"), declarations); // last, since built.py takes its time for the build's
