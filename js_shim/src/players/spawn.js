// Starts the WebAssembly player's workers, wherever their script is hosted.

/**
 * The address of wasm-worker.js, or what finds it once a worker is needed.
 * @typedef {string | (() => Promise<string>)} Script
 */

// As it was before `install({ workers: true })` wrapped it.
const Thread = globalThis.Worker;

/** @param {string} url one that `startEitherWay` gave */
export function spawn(url) {
  return new Thread(url, { type: "module", name: "webnn-py" });
}

/**
 * Calls `start` with the script's own address, and if the browser refuses that, with a `blob:` that imports it.
 * A worker's script must be of the page's origin, and on an isolated page must come with the page's headers. One
 * that is imported need not. But a Content-Security-Policy may forbid blobs, so they come second.
 * @template T
 * @param {Script} script
 * @param {(url: string) => Promise<T>} start rejects with a string if the worker did not load
 */
export async function startEitherWay(script, start) {
  const url = typeof script === "string" ? script : await script();
  const throughImporter = () => {
    const importer = new Blob([`import ${JSON.stringify(url)};`], { type: "text/javascript" });
    return start(URL.createObjectURL(importer));
  };
  if (new URL(url).origin !== location.origin) return throughImporter();
  return start(url).catch(async (first) => {
    if (typeof first !== "string") throw first;
    return throughImporter().catch((second) => Promise.reject(typeof second === "string" ? first : second));
  });
}

/**
 * Resolves to what starts a helper for this thread, if it can have any.
 * @param {Script} script
 */
export async function helpersFrom(script) {
  if (!Thread || !globalThis.crossOriginIsolated) return undefined;
  try {
    const url = await startEitherWay(script, tryOut);
    return () => spawn(url);
  } catch (reason) {
    console.warn(`webnn-py: CPU contexts compute on one thread, because ${reason}`);
  }
}

/**
 * Resolves to the same address, once a worker has started from it. Nothing waits for a real helper, so one that
 * failed would go unnoticed.
 * @param {string} url
 */
async function tryOut(url) {
  const worker = spawn(url);
  await new Promise((resolve, reject) => {
    worker.onmessage = resolve;
    worker.onerror = (event) => {
      event.preventDefault();
      reject(`${url.slice(0, 200)} did not load`);
    };
    worker.postMessage({ trial: true });
  }).finally(() => worker.terminate());
  return url;
}
