// Builds the shim into dist/, and assembles the Python package's WebAssembly kernels beside their sources.

import { mkdirSync, readdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import loadWabt from "wabt";
import "./generate-idl.mjs";
import { declarations } from "./generate-types.mjs";

const root = fileURLToPath(new URL("..", import.meta.url));
const kernels = join(root, "../webnn_py/cpu");

const ENTRIES = [
  { source: "script.ts", output: "webnn.js", format: "iife" },
  { source: "index.ts", output: "webnn.mjs", format: "esm" },
  { source: "auto.ts", output: "auto.mjs", format: "esm" },
  { source: "worker.ts", output: "webnn-worker.mjs", format: "esm" },
];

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
    write: false,
  });
  write(join(root, "dist", output), outputFiles[0].contents);
}

async function assemble(name) {
  const features = { simd: true, relaxed_simd: true };
  const module = (await loadWabt()).parseWat(name, readFileSync(join(kernels, name), "utf8"), features);
  module.validate(features);
  write(join(kernels, name.replace(/\.wat$/, ".wasm")), module.toBinary({}).buffer);
}

const sources = readdirSync(kernels).filter((name) => name.endsWith(".wat"));
await Promise.all([...ENTRIES.map(bundle), ...sources.map(assemble)]);
write(join(root, "dist/webnn.d.mts"), declarations);
