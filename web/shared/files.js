// Downloads: the site's own files, and models from its models/ folder or the Hugging Face hub.

import { showDownload } from "./status.js";

/** @param {string} path from the top of the site */
export const siteUrl = (path) => new URL(`../${path}`, import.meta.url).href;

/** @param {string} path from the top of the site */
export const siteFile = (path) => download(siteUrl(path));

/** @returns {Promise<{models: boolean, report: boolean}>} what the host offers besides the pages */
export async function siteSettings() {
  return (await siteFile("site.json")).json();
}

/**
 * @param {{name: string, revision: string}} model
 * @param {string} file
 */
export async function modelFile({ name, revision }, file) {
  // A folder's files may change, so they are left to the HTTP cache, which revalidates.
  if ((await siteSettings()).models) return siteFile(`models/${name}/${file}`);
  const url = `https://huggingface.co/${name}/resolve/${revision}/${file}`;
  // Where storage is forbidden or full, the only cost is another download.
  const cache = await globalThis.caches?.open("webnn-py models").catch(() => undefined);
  const cached = await cache?.match(url);
  if (cached) return cached;
  const response = await download(url, " To work offline, start `webnn-py serve` with `--models`.");
  await cache?.put(url, response.clone()).catch(() => undefined);
  return response;
}

/**
 * Fetches the whole of a file, showing progress.
 * @param {string} url
 * @param {string} advice
 */
async function download(url, advice = "") {
  const name = url.slice(url.lastIndexOf("/") + 1);
  try {
    const response = await fetch(url);
    if (!response.ok || !response.body) throw new Error(`the server answered ${response.status}`);
    const total = Number(response.headers.get("Content-Length"));
    const reader = response.body.getReader();
    const chunks = [];
    let loaded = 0;
    for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
      chunks.push(chunk.value);
      loaded += chunk.value.length;
      showDownload(name, loaded, total);
    }
    return new Response(new Blob(chunks));
  } catch (cause) {
    const reason = cause instanceof Error ? cause.message : cause;
    throw new Error(`Could not download ${url}: ${reason}.${advice}`, { cause });
  }
}
