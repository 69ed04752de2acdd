// Gets an interpreter that can import webnn_py, and later, only if it is wanted, NumPy.

import type { PyodideInterface } from "pyodide";
import { type AssetOptions, type Assets, type Manifest, withAssets } from "./assets";
import { downloadInterpreter, startInterpreter } from "./interpreter";
import { inServiceWorker } from "./realm";

export interface LoadOptions extends AssetOptions {
  /** An interpreter to use instead of starting one. */
  pyodide?: PyodideInterface;
}

interface Archive {
  bytes: Uint8Array;
  manifest: Manifest;
}

const PACKAGE_PATH = "/lib/webnn_py.zip";

/** NumPy's archives that are on their way or not yet unpacked, by assets folder. */
const numpyDownloads = new Map<string, Promise<Archive>>();

/** Resolves to an interpreter in which `webnn_py` can be imported. A failure leaves nothing behind. */
export async function loadPython(options: LoadOptions): Promise<PyodideInterface> {
  if (inServiceWorker() && !options.modules && !options.pyodide) {
    throw new DOMException(
      'a service worker cannot import Python at run time: give it the type "module", and have it import ' +
        new URL("service-worker.mjs", options.assets),
      "NotSupportedError",
    );
  }
  const [interpreter, archive] = await withAssets(options, (assets) => {
    assets.requireOwnShim();
    return Promise.all([options.pyodide ?? downloadInterpreter(assets), download(assets, "webnn_py.zip")]);
  });
  const python = "runPython" in interpreter ? interpreter : await startInterpreter(interpreter);
  if (canImport(python, "webnn_py")) return python;
  checkVersion(python, archive);
  // Importing from the archive is quicker than unpacking it.
  python.FS.writeFile(PACKAGE_PATH, archive.bytes);
  python.runPython(`__import__('sys').path.append('${PACKAGE_PATH}')`);
  return python;
}

/** Resolves to the address of the CPU backend's worker, once that is checked. */
export function loadWorker(options: AssetOptions): Promise<string> {
  return withAssets(options, async (assets) => {
    assets.requireOwnShim();
    return (await assets.script("webnn-worker.mjs")).href;
  });
}

/** Makes `numpy` importable. An interpreter that has its own keeps it. */
export async function loadNumpy(python: PyodideInterface, options: LoadOptions): Promise<void> {
  if (canImport(python, "numpy")) return;
  const archive = await downloadNumpy(options);
  if (!canImport(python, "numpy")) unpack(python, archive);
  numpyDownloads.delete(options.assets.href);
}

/** Starts NumPy's download, to overlap with `loadPython`. Only `loadNumpy` reports a failure. */
export function prefetchNumpy(options: LoadOptions): void {
  downloadNumpy(options);
}

function downloadNumpy(options: LoadOptions): Promise<Archive> {
  const key = options.assets.href;
  let archive = numpyDownloads.get(key);
  if (!archive) {
    archive = withAssets(options, downloadBundledNumpy);
    archive.catch(() => numpyDownloads.delete(key));
    numpyDownloads.set(key, archive);
  }
  return archive;
}

async function downloadBundledNumpy(assets: Assets): Promise<Archive> {
  if (assets.manifest.files["numpy.zip"]) return download(assets, "numpy.zip");
  throw new Error(
    "This context needs the NumPy backend, but the bundle has none: `webnn-py bundle` could not download NumPy.",
  );
}

async function download(assets: Assets, file: string): Promise<Archive> {
  return { bytes: await assets.bytes(file), manifest: assets.manifest };
}

function checkVersion(python: PyodideInterface, { manifest }: Archive): void {
  // Pyodide's major version is Python's, which fixes both the bytecode and the extension modules' ABI.
  const [needed] = manifest.pyodide.split(".");
  if (python.version.split(".")[0] !== needed) {
    throw new Error(`The "pyodide" option has Pyodide ${python.version}, but webnn-py needs Pyodide ${needed}.`);
  }
}

/** Extension modules cannot be imported from an archive. */
function unpack(python: PyodideInterface, archive: Archive): void {
  checkVersion(python, archive);
  const extractDir = python.runPython("__import__('site').getsitepackages()[0]");
  python.unpackArchive(archive.bytes, "zip", { extractDir });
  // Unlike importlib.invalidate_caches(), this imports nothing and leaves the standard library's index alone.
  python.runPython(`__import__('sys').path_importer_cache.pop('${extractDir}', None);`);
}

function canImport(python: PyodideInterface, module: string): boolean {
  return python.runPython(`__import__('importlib.util').util.find_spec('${module}') is not None`);
}
