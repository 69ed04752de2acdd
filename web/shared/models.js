// Models' files: from the site's models/ folder if it has one, or else from the Hugging Face hub.

import { download, siteFile, siteSettings } from "./files.js";
import { damaged } from "./problem.js";
import { showProgress } from "./status.js";

/**
 * @typedef {{size: number, sha256: string}} Pin
 * @typedef {{name: string, revision: string, files: Record<string, Pin>}} Model
 */

/**
 * @param {Model} model
 * @param {string} file
 * @param {AbortSignal} signal
 */
export async function modelFile({ name, revision, files }, file, signal) {
  const pin = /** @type {Pin} */ (files[file]);
  if ((await siteSettings(signal)).models) return folderFile(`models/${name}/${file}`, pin, signal);
  const url = `https://huggingface.co/${name}/resolve/${revision}/${file}`;
  // Where storage is forbidden, full or damaged, the only cost is another download.
  const ignore = () => undefined;
  const cache = await globalThis.caches?.open("webnn-py models").catch(ignore);
  showProgress(`Looking for ${file}`);
  const cached = cache && (await soundCopy(cache, url, pin).catch(ignore));
  if (cached) return cached;
  await cache?.delete(url).catch(ignore);

  // The HTTP cache would keep a bad answer, and a second copy of a good one.
  const fetched = await download(url, signal, (whole) => whole, { size: pin.size, cache: "no-store" });
  showProgress(`Checking ${file}`);
  const flaw = await flawIn(fetched, pin);
  if (flaw) throw damaged(file, `${url}: ${flaw}.`);
  await cache?.put(url, new Response(fetched)).catch(ignore);
  return fetched;
}

/**
 * A folder's files may change, so they are left to the HTTP cache, and need not be the published ones. One that is
 * shorter may have been cut, though, so it is taken only from the host itself.
 * @type {(path: string, pin: Pin, signal: AbortSignal) => Promise<Blob>}
 */
function folderFile(path, { size }, signal) {
  return siteFile(path, signal, (file, cache) => {
    if (file.size < size && cache !== "reload") throw new Error("it may be cut short");
    return file;
  });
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
