// Builds the shim into dist/.

import { basename, join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import "./generate-idl.mjs";
import { declarations } from "./generate-types.mjs";
import { write } from "./write.mjs";

const root = fileURLToPath(new URL("..", import.meta.url));

const ENTRIES = [
  { source: "script.ts", output: "webnn.js", format: "iife" },
  { source: "index.ts", output: "webnn.mjs", format: "esm" },
  { source: "auto.ts", output: "auto.mjs", format: "esm" },
  { source: "service-worker.ts", output: "service-worker.mjs", format: "esm" },
  { source: "../../webnn_py/runtime/wasm-worker.js", output: "webnn-worker.mjs", format: "esm" },
];

/** Pyodide's scripts are beside the shim's in a bundle. */
const neighbours = {
  name: "neighbours",
  setup: ({ onResolve }) =>
    onResolve({ filter: /^pyodide\// }, ({ path }) => ({ path: `./${basename(path)}`, external: true })),
};

async function bundle({ source, output, format }) {
  const { outputFiles } = await build({
    absWorkingDir: root,
    entryPoints: [join("src", source)],
    format,
    bundle: true,
    target: "es2022",
    plugins: [neighbours],
    write: false,
  });
  write(join(root, "dist", output), outputFiles[0].contents);
}

await Promise.all(ENTRIES.map(bundle));
write(join(root, "dist/webnn.d.mts"), declarations);
