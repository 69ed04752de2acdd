// Downloads, and the site's own files.

import { download as downloadBytes } from "../vendor/download.js";
import { damaged, messageOf, Problem } from "./problem.js";
import { showDownload } from "./status.js";

export const STALL_SECONDS = 30;

/** @param {string} path from the top of the site */
export const siteUrl = (path) => new URL(`../${path}`, import.meta.url).href;

/**
 * Resolves to what `read` makes of one of the site's files. If that throws, the file is fetched again, past the cache.
 * @template T
 * @param {string} path
 * @param {AbortSignal} signal
 * @param {(file: Blob) => T | Promise<T>} read
 */
export const siteFile = (path, signal, read) => download(siteUrl(path), signal, read);

/** @type {(signal: AbortSignal) => Promise<{models: boolean, report: boolean}>} what the host offers besides pages */
export const siteSettings = (signal) => siteFile("site.json", signal, readJson);

/** @param {Blob} file */
export const readText = (file) => file.text();

/** @param {Blob} file */
export const readJson = async (file) => JSON.parse(await file.text());

/**
 * Downloads and imports a library, at an address of its own: a browser never tries a failed import's address again.
 * @param {string} name in vendor/
 * @param {AbortSignal} signal
 * @returns {Promise<{url: string, module: any}>}
 */
export function loadLibrary(name, signal) {
  return siteFile(`vendor/${name}`, signal, async (file) => {
    const url = URL.createObjectURL(new Blob([file], { type: "text/javascript" }));
    return { url, module: await import(url) };
  });
}

/** @type {(name: string, signal: AbortSignal) => Promise<any>} */
export const importLibrary = async (name, signal) => (await loadLibrary(name, signal)).module;

/**
 * Fetches the whole of a file, showing progress, and resolves to what `read` makes of it.
 * @template T
 * @param {string} url
 * @param {AbortSignal} signal
 * @param {(file: Blob) => T | Promise<T>} read
 * @param {{size?: number, cache?: RequestCache}} options `size` is for the progress bar
 */
export async function download(url, signal, read, { size, cache } = {}) {
  const name = url.slice(url.lastIndexOf("/") + 1);
  /** @type {(loaded: number, response: Response) => void} */
  const onBytes = (loaded, { headers }) => showDownload(name, loaded, size ?? Number(headers.get("Content-Length")));
  /** @type {(bytes: Uint8Array<ArrayBuffer>) => Promise<T>} */
  async function readOrBlame(bytes) {
    try {
      return await read(new Blob([bytes]));
    } catch (error) {
      throw error instanceof Problem ? error : damaged(name, error);
    }
  }
  showDownload(name, 0, 0);
  try {
    return await downloadBytes(new URL(url), readOrBlame, { signal, cache, stallSeconds: STALL_SECONDS, onBytes });
  } catch (error) {
    signal.throwIfAborted();
    if (error instanceof Problem) throw error;
    const cause = `${url}: ${messageOf(error)}.`;
    throw new Problem(`Could not download ${name}. Check your connection, then retry.`, { cause });
  }
}
