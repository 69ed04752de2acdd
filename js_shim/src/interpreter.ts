// Starts Pyodide from files that are already downloaded and checked.
//
// Left to itself, Pyodide 314 fetches its own files with no progress, waits for ever if the WebAssembly
// fails, refuses classic workers, and takes a page that has Node's `process` for Node. The ways around those are here.

import type * as Pyodide from "pyodide";
import type { Assets } from "./assets";
import { nodeProcess, outsideBrowser } from "./realm";

type CreateModule = NonNullable<Pyodide.PyodideConfig["createPyodideModule"]>;
type Settings = Parameters<CreateModule>[0];
type Parts = Awaited<ReturnType<typeof downloadInterpreter>>;

export async function downloadInterpreter(assets: Assets) {
  const [wasm, stdlib, { default: createModule }, { loadPyodide }] = await Promise.all([
    assets.wasm("pyodide.asm.wasm"),
    assets.bytes("python_stdlib.zip"),
    assets.module<{ default: CreateModule }>("pyodide.asm.mjs"),
    assets.module<typeof Pyodide>("pyodide.mjs", (load) => asInBrowser(() => asInModuleWorker(load))),
  ]);
  return { wasm, stdlib, createModule, loadPyodide, folder: assets.folder, info: assets.manifest.interpreter };
}

export async function startInterpreter(parts: Parts): Promise<Pyodide.PyodideInterface> {
  const { wasm, stdlib, createModule, loadPyodide, folder, info } = parts;
  const inNode = folder.protocol === "file:" && outsideBrowser();
  // Node 20 has no navigator, so one gets made to hold `ml` or `gpu`. Python needs it to have a userAgent.
  if (globalThis.navigator && !navigator.userAgent) Object.assign(navigator, { userAgent: "Node.js" });
  const restoreFetch = inNode ? () => {} : answerFetches(folder, stdlib);
  return new Promise<Pyodide.PyodideInterface>((resolve, reject) => {
    loadPyodide({
      indexURL: inNode ? decodeURIComponent(folder.pathname).replace(/^\/(?=[A-Za-z]:)/, "") : folder.href,
      packageBaseUrl: folder.href,
      lockFileContents: { info, packages: {} },
      createPyodideModule(settings) {
        restoreFetch();
        Object.assign(settings, { instantiateWasm: instantiator(wasm, reject) });
        // Emscripten looks for Node in its first lines, before any other code can miss `process`.
        const restoreProcess = nodeProcess() && !outsideBrowser() ? replaceGlobal("process", undefined) : undefined;
        try {
          return createModule(settings);
        } finally {
          restoreProcess?.();
        }
      },
    }).then(resolve, reject);
  }).finally(restoreFetch);
}

/** Pyodide decides where it is as it is imported, and believes the mark that bundlers put on their own `process`. */
async function asInBrowser<Result>(load: () => Promise<Result>): Promise<Result> {
  const process = nodeProcess();
  if (!process || process.browser || outsideBrowser()) return load();
  process.browser = true;
  return load().finally(() => delete process.browser);
}

/** Pyodide runs well in a classic worker, but throws on import if `importScripts` accepts an empty script. */
async function asInModuleWorker<Result>(load: () => Promise<Result>): Promise<Result> {
  const { importScripts } = globalThis as { importScripts?: (...urls: unknown[]) => void };
  if (!importScripts) return load();
  const restore = replaceGlobal("importScripts", (...urls: unknown[]) => {
    if (urls[0] === "data:text/javascript,") throw new TypeError("not a classic worker");
    importScripts(...urls);
  });
  return load().finally(restore);
}

/** Answers Pyodide's two requests from memory. It makes both before any other task can run. */
function answerFetches(folder: URL, stdlib: BodyInit): () => void {
  const original = globalThis.fetch;
  return replaceGlobal("fetch", async (...request: Parameters<typeof fetch>) => {
    if (String(request[0]) === `${folder}python_stdlib.zip`) return new Response(stdlib);
    if (String(request[0]) === `${folder}pyodide.asm.wasm`) return new Response(); // `instantiator` has it.
    return original(...request);
  });
}

function instantiator(wasm: WebAssembly.Module, onError: (error: unknown) => void): Settings["instantiateWasm"] {
  // Pyodide's C code needs one value that no JavaScript function can return, to stand for "it threw".
  const marker = Symbol("error marker");
  const errors = { Jsv_GetError_import: () => marker, JsvError_Check: (value: unknown) => value === marker };
  return (imports, onInstance) => {
    Object.assign(imports.env, errors);
    WebAssembly.instantiate(wasm, imports)
      .then((instance) => onInstance(instance, wasm))
      .catch(onError);
  };
}

/** Replaces a global, and returns what puts it back unless the page has replaced it in turn. */
function replaceGlobal(name: string, value: unknown): () => void {
  const original = Reflect.get(globalThis, name);
  Reflect.set(globalThis, name, value);
  return () => {
    if (Reflect.get(globalThis, name) === value) Reflect.set(globalThis, name, original);
  };
}
