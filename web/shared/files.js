// Downloads, and the site's own files.

import { damaged, messageOf, Problem } from "./problem.js";
import { showDownload } from "./status.js";

export const STALL_SECONDS = 30;

/** @param {string} path from the top of the site */
export const siteUrl = (path) => new URL(`../${path}`, import.meta.url).href;

/** @type {(path: string, signal: AbortSignal) => Promise<Blob>} */
export const siteFile = (path, signal) => download(siteUrl(path), signal);

/** @type {(signal: AbortSignal) => Promise<{models: boolean, report: boolean}>} what the host offers besides pages */
export const siteSettings = async (signal) => readJson(await siteFile("site.json", signal));

/** @param {Blob} file */
export const readJson = async (file) => JSON.parse(await file.text());

/**
 * Downloads a library, and gives it an address of its own: a browser never tries a failed import's address again.
 * @param {string} name in vendor/
 * @param {AbortSignal} signal
 */
export async function libraryUrl(name, signal) {
  return URL.createObjectURL(new Blob([await siteFile(`vendor/${name}`, signal)], { type: "text/javascript" }));
}

/**
 * @param {string} name in vendor/
 * @param {AbortSignal} signal
 */
export async function importLibrary(name, signal) {
  const url = await libraryUrl(name, signal);
  return import(url).catch((cause) => {
    throw damaged(name, cause);
  });
}

/**
 * Fetches the whole of a file, showing progress.
 * @param {string} url
 * @param {AbortSignal} signal
 * @param {{size?: number, cache?: RequestCache}} options `size` is for the progress bar
 */
export async function download(url, signal, { size, cache } = {}) {
  const name = url.slice(url.lastIndexOf("/") + 1);
  const stalled = new AbortController();
  const watch = () =>
    setTimeout(() => stalled.abort(new Error(`nothing arrived for ${STALL_SECONDS} seconds`)), 1000 * STALL_SECONDS);
  let timer = watch();
  showDownload(name, 0, 0);
  try {
    const response = await fetch(url, { cache, signal: AbortSignal.any([signal, stalled.signal]) });
    if (!response.ok || !response.body) throw new Error(`the server answered ${response.status}`);
    if (response.headers.get("Content-Type")?.startsWith("text/html") && !name.endsWith(".html")) {
      throw new Error("a web page came in its place, perhaps a network's sign-in page");
    }
    const reader = response.body.getReader();
    const chunks = [];
    let loaded = 0;
    for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
      clearTimeout(timer);
      timer = watch();
      chunks.push(chunk.value);
      loaded += chunk.value.length;
      showDownload(name, loaded, size ?? Number(response.headers.get("Content-Length")));
    }
    return new Blob(chunks);
  } catch (error) {
    signal.throwIfAborted();
    const cause = `${url}: ${messageOf(stalled.signal.reason ?? error)}.`;
    throw new Problem(`Could not download ${name}. Check your connection, then retry.`, { cause });
  } finally {
    clearTimeout(timer);
  }
}
