// Builds the shim into dist/.

import { mkdirSync, renameSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import "./generate-idl.mjs";
import { declarations } from "./generate-types.mjs";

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

/** Writes a file so that a server or a test that is reading it never sees half. */
function write(path, contents) {
  const partial = join(dirname(path), `.${basename(path)}.${process.pid}`);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(partial, contents);
  renameSync(partial, path);
}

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
