// Models' files: from the site's models/ folder if it has one, or else from the Hugging Face hub.
// Either way a file must be the one that models.json describes, and only then is it kept for the next visit.

import { download, readJson, siteFile, siteSettings, siteUrl } from "./files.js";
import { damaged } from "./problem.js";
import { showProgress } from "./status.js";

/** @typedef {{size: number, sha256: string}} Pin */

/**
 * @param {string} model
 * @param {string} file
 * @param {AbortSignal} signal
 */
export async function modelFile(model, file, signal) {
  const { url, pin } = await locate(model, file, signal);
  // Where storage is forbidden, full or damaged, the only cost is another download.
  const ignore = () => undefined;
  const cache = await globalThis.caches?.open("webnn-py models").catch(ignore);
  showProgress(`Looking for ${file}`);
  const cached = cache && (await soundCopy(cache, url, pin).catch(ignore));
  if (cached) return cached;
  await cache?.delete(url).catch(ignore);

  /** @param {Blob} whole */
  async function checked(whole) {
    showProgress(`Checking ${file}`);
    const flaw = await flawIn(whole, pin);
    if (flaw) throw damaged(file, `${url}: ${flaw}.`);
    return whole;
  }
  // The HTTP cache would only hold a second copy.
  const fetched = await download(url, signal, checked, { size: pin.size, cache: cache && "no-store" });
  await cache?.put(url, new Response(fetched)).catch(ignore);
  return fetched;
}

/** @type {(model: string, file: string, signal: AbortSignal) => Promise<{url: string, pin: Pin}>} */
async function locate(model, file, signal) {
  const { hub, models } = await siteFile("models.json", signal, readJson);
  const { revision, files } = models[model];
  const inFolder = (await siteSettings(signal)).models;
  const url = inFolder ? siteUrl(`models/${model}/${file}`) : `${hub}/${model}/resolve/${revision}/${file}`;
  return { url, pin: files[file] };
}

/** @type {(cache: Cache, url: string, pin: Pin) => Promise<Blob | undefined>} */
async function soundCopy(cache, url, pin) {
  const file = await (await cache.match(url))?.blob();
  return file && !(await flawIn(file, pin)) ? file : undefined;
}

/**
 * @param {Blob} file
 * @param {Pin} pin
 */
async function flawIn(file, { size, sha256 }) {
  if (file.size !== size) return `it has ${file.size} bytes, not ${size}`;
  if (!crypto.subtle) return undefined; // A page on plain HTTP has no digests, and no cache either.
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", await file.arrayBuffer()));
  const found = Array.from(digest, (byte) => byte.toString(16).padStart(2, "0")).join("");
  return found === sha256 ? undefined : "its SHA-256 is not that of the published file";
}
