// An export's files: where they are, and their checked contents.

import { absoluteUrl, bodyOf, checkScriptType, download, folderUrl, request } from "../download.js";
import { CheckedReader } from "../stored/reader.js";

/**
 * @typedef {import("../stored/format.d.ts").FileEntry} FileEntry
 * @typedef {object} Contents what index.mjs knows
 * @property {import("../stored/format.d.ts").Manifest} manifest
 * @property {string} worker its file
 * @property {() => Record<string, URL>} urls of each file, beside index.mjs or where a bundler has put it
 */

/** The last line of an export's worker, from scripts.py. A bundler may minify the file, so it has no checksum. */
const WORKERS_END = /The worker ends here\.["'`]/;

/** @type {(error: any) => boolean} */
export const concernsFiles = (error) => error?.name === "NetworkError" || error?.name === "DataError";

export class Folder {
  #worker;
  /** @type {(file: string) => URL} */
  #urlOf;

  /**
   * @param {Contents} contents
   * @param {string | URL} [baseUrl]
   */
  constructor({ manifest, worker, urls }, baseUrl) {
    this.manifest = manifest;
    this.#worker = worker;
    if (baseUrl === undefined) {
      const known = beside(urls);
      // Next.js and webpack give objects that look like URLs, but hold only a path.
      this.#urlOf = (file) => absoluteUrl(String(known[file]));
    } else {
      if (typeof baseUrl !== "string" && !(baseUrl instanceof URL)) {
        throw new TypeError("baseUrl must be a string or a URL");
      }
      const base = folderUrl(baseUrl);
      this.#urlOf = (file) => new URL(file, base);
    }
  }

  /**
   * Begins one attempt at a file that is used as it arrives. Only the caller can begin again.
   * @param {FileEntry} entry
   * @param {import("../download.js").Options & Pick<import("./public.d.mts").LoadOptions, "onProgress">} options
   */
  async stream(entry, options) {
    const url = this.#urlOf(entry.file);
    const { response, watch } = await request(url, options).catch((cause) => failed(url, cause));
    return new CheckedReader(entry, bodyOf(response), options.onProgress, watch);
  }

  /** The cache may hold an index.mjs whose files a deploy has removed. This gets the next visit the new one. */
  async refreshIndex() {
    const index = new URL("index.mjs", this.#urlOf(this.#worker));
    await download(index, () => {}, { cache: "reload" });
  }

  /** Resolves to the worker's address, once the cache holds no bad copy of it. */
  async worker() {
    const url = this.#urlOf(this.#worker);
    /** @type {(bytes: Uint8Array, response: Response) => void} */
    const check = (bytes, response) => {
      checkScriptType(response);
      if (!WORKERS_END.test(new TextDecoder().decode(bytes))) throw new Error("it is cut short");
    };
    await download(url, check).catch((cause) => failed(url, cause));
    return url.href;
  }
}

/** @param {Contents["urls"]} urls */
function beside(urls) {
  try {
    return urls();
  } catch (cause) {
    throw new TypeError(
      "this build has no import.meta.url, so the export cannot find its files: " +
        "host its folder, and give that address as load({ baseUrl })",
      { cause },
    );
  }
}

/**
 * @param {URL} url
 * @param {Error} cause
 * @returns {never}
 */
function failed(url, cause) {
  const error = new DOMException(`could not load ${url.href.slice(0, 200)}: ${cause?.message}`, "NetworkError");
  throw Object.assign(error, { cause });
}
