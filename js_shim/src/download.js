// How the polyfill, exports and the demos download a file.
//
// A browser caches whatever a host calls a success, be it half a file or a page that says "not found". So a file
// that fails in any way is asked for once more with `cache: "reload"`, which also replaces the cached copy.

import { outsideBrowser } from "./realm.ts";

/**
 * @typedef {import("./players/player.d.ts").Bytes} Bytes
 * @typedef {<T>(work: Promise<T>) => Promise<T>} Watch follows the work, and hangs up if that takes too long
 * @typedef {object} Options
 * @property {AbortSignal} [signal]
 * @property {RequestCache} [cache] for one attempt in this mode, and no other
 * @property {number} [stallSeconds] how long to wait while nothing arrives
 */

/** @type {[start: RegExp, what: string][]} What hosts send, with no error, in place of a file. */
const STAND_INS = [
  [/^\s*<(!doctype|html)/i, "an HTML page, which some hosts send for a file that they lack"],
  [/^version https:..git-lfs/, "a Git LFS pointer, and not the file that it stands for"],
];

class Stall extends Error {}

export class WrongMediaType extends Error {}

/**
 * Makes an attempt, and if a cached copy could be why it failed, a second one past the cache.
 * @template T
 * @param {(cache: RequestCache) => Promise<T>} attempt
 * @param {(error: any) => unknown} [concernsFiles] tells the errors that a download can cause
 */
export async function retried(attempt, concernsFiles = () => true) {
  try {
    return await attempt("default");
  } catch (error) {
    if (stalled(error) || !concernsFiles(error)) throw error;
    return attempt("reload");
  }
}

/** @type {(error: unknown) => boolean} No cache is to blame for that, and the user has waited long enough. */
export const stalled = (error) => error instanceof Stall || (error instanceof Error && stalled(error.cause));

/**
 * Begins one attempt at a file. Its reader passes each read of the body through `watch`.
 * @param {URL} url
 * @param {Options} options
 * @returns {Promise<{response: Response, watch: Watch}>}
 */
export async function request(url, { signal, cache, stallSeconds = 60 }) {
  signal?.throwIfAborted();
  const connection = new AbortController();
  signal?.addEventListener("abort", () => connection.abort(signal.reason));
  /** @type {Watch} */
  const watch = (work) => {
    const hangUp = () => connection.abort(new Stall(`nothing arrived for ${stallSeconds} seconds`));
    const timer = setTimeout(hangUp, 1000 * stallSeconds);
    return work.catch((error) => Promise.reject(connection.signal.reason ?? error)).finally(() => clearTimeout(timer));
  };
  // Node's fetch has no file: URLs.
  if (url.protocol === "file:" && outsideBrowser()) {
    const { openAsBlob } = await importModule("node:fs");
    return { response: new Response(await openAsBlob(url)), watch };
  }
  const response = await watch(fetch(url, { cache, signal: connection.signal }));
  if (!response.ok) throw new Error(`the server answered ${response.status}`);
  return { response, watch };
}

/**
 * Downloads the whole of a file, and resolves to what `read` makes of it. That throws if the file is not right.
 * @template T
 * @param {URL} url
 * @param {(bytes: Bytes, response: Response, cache: RequestCache) => T | Promise<T>} read
 * @param {Options & {onResponse?(response: Response): void, onBytes?(loaded: number, response: Response): void}} options
 * @returns {Promise<T>}
 */
export function download(url, read, options = {}) {
  /** @param {RequestCache} cache */
  async function attempt(cache) {
    const { response, watch } = await request(url, { ...options, cache });
    options.onResponse?.(response);
    const reader = bodyOf(response).getReader();
    const chunks = [];
    let loaded = 0;
    for (let chunk = await watch(reader.read()); !chunk.done; chunk = await watch(reader.read())) {
      chunks.push(chunk.value);
      loaded += chunk.value.length;
      options.onBytes?.(loaded, response);
    }
    const bytes = concatenate(chunks.splice(0), loaded);
    const wrong = !url.pathname.endsWith(".html") && standIn(bytes);
    if (wrong) throw new Error(`it is ${wrong}`);
    return read(bytes, response, cache);
  }
  return options.cache ? attempt(options.cache) : retried(attempt);
}

/** @param {Response} response */
export function bodyOf(response) {
  return response.body ?? new Blob().stream();
}

/**
 * Says what a host has sent in place of a file, if it is one of the usual things.
 * @param {Bytes} start
 */
export function standIn(start) {
  const text = new TextDecoder().decode(start.subarray(0, 64));
  return STAND_INS.find(([pattern]) => pattern.test(text))?.[1];
}

/**
 * Refuses a module that a browser would refuse to run, since it would not say why.
 * @param {Response} response
 */
export function checkScriptType({ url, headers }) {
  const type = headers.get("Content-Type");
  if (url.startsWith("http") && !/(java|ecma)script/i.test(type ?? "")) {
    throw new WrongMediaType(
      `the host sends it with ${type ? `the media type ${type}` : "no media type"}, but a module needs text/javascript`,
    );
  }
}

/**
 * A relative address starts from the page, the worker's script or, in Node, the working directory.
 * @param {string | URL} address
 */
export function absoluteUrl(address) {
  const directory = () => `file://${Reflect.get(globalThis, "process")?.cwd()}/`;
  return new URL(address, globalThis.document?.baseURI ?? globalThis.location?.href ?? directory());
}

/** @param {string | URL} address with or without its last slash */
export function folderUrl(address) {
  const url = absoluteUrl(address);
  if (!url.pathname.endsWith("/")) url.pathname += "/";
  return url;
}

/**
 * Imports at run time, out of sight of the application's bundler.
 * @param {string} specifier
 */
export function importModule(specifier) {
  return import(/* @vite-ignore */ /* webpackIgnore: true */ specifier);
}

/**
 * @param {Bytes[]} chunks
 * @param {number} length
 */
function concatenate(chunks, length) {
  const bytes = new Uint8Array(length);
  let offset = 0;
  for (const chunk of chunks) {
    bytes.set(chunk, offset);
    offset += chunk.length;
  }
  return bytes;
}
