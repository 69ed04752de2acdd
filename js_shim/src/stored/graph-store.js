// The graph cache's storage: one IndexedDB record for each key, so that a save is all or nothing.
// stored/cache.py says what goes in. Weights pass between a player and here, and never through Python's heap.

import { crc32 } from "./crc32.js";
import { CheckedReader, choosePlan, damaged } from "./reader.js";

/**
 * @typedef {import("../players/player.d.ts").Bytes} Bytes
 * @typedef {{manifest: import("./format.d.ts").Manifest<import("./format.d.ts").FileEntry>, files: Record<string, Blob | ArrayBuffer[]>}} Entry
 */

const DATABASE = "webnn-py";
const STORE = "graphs";
// A file is kept as a Blob, which can be read in pieces. Safari's private windows refuse those with one of these
// errors, and get a list of ArrayBuffers.
const BLOB_REFUSALS = ["UnknownError", "DataCloneError"];

/**
 * Resolves to the result of a request, once its transaction is complete.
 * @template T
 * @param {IDBTransactionMode} mode
 * @param {(store: IDBObjectStore) => IDBRequest<T>} ask
 * @returns {Promise<T>}
 */
async function transact(mode, ask) {
  if (!globalThis.indexedDB) throw new DOMException("this environment has no IndexedDB", "NotSupportedError");
  /** @type {IDBDatabase} */
  const database = await new Promise((resolve, reject) => {
    const opening = indexedDB.open(DATABASE, 1);
    opening.onupgradeneeded = () => opening.result.createObjectStore(STORE);
    opening.onsuccess = () => resolve(opening.result);
    opening.onerror = () => reject(opening.error);
  });
  return new Promise((resolve, reject) => {
    const transaction = database.transaction(STORE, mode);
    const request = ask(transaction.objectStore(STORE));
    transaction.oncomplete = () => resolve(request.result);
    transaction.onabort = () => reject(transaction.error ?? new DOMException("it was cut short", "AbortError"));
  }).finally(() => database.close());
}

/**
 * Python gets an error as a value, which keeps its name.
 * @template {unknown[]} Given
 * @param {(...given: Given) => Promise<unknown>} work
 */
function forPython(work) {
  return (/** @type {Given} */ ...given) =>
    work(...given).then(
      (value) => ({ value, error: "" }),
      (error) => ({ error: error instanceof DOMException ? error.name : "UnknownError", message: error.message }),
    );
}

/** A weights file in the making. A browser may keep the parts of a Blob on its disk. */
class Draft {
  /** @type {Blob[]} */
  #parts = [];
  size = 0;
  crc32 = 0;

  /** @param {Bytes} bytes */
  add(bytes) {
    this.#parts.push(new Blob([bytes]));
    this.size += bytes.length;
    this.crc32 = crc32(bytes, this.crc32);
  }

  save = forPython(async (/** @type {string} */ key, /** @type {string} */ json, /** @type {string} */ plan) => {
    const manifest = JSON.parse(json);
    /** @param {Blob | ArrayBuffer[]} weights @param {Blob | ArrayBuffer[]} text */
    const put = (weights, text) => {
      const files = { [manifest.weights.file]: weights, [manifest.plans[0].file]: text };
      return transact("readwrite", (store) => store.put({ manifest, files }, JSON.parse(key)));
    };
    try {
      await put(new Blob(this.#parts), new Blob([plan]));
    } catch (error) {
      if (!BLOB_REFUSALS.includes(/** @type {Error} */ (error).name)) throw error;
      const parts = await Promise.all(this.#parts.map((part) => part.arrayBuffer()));
      await put(parts, [await new Blob([plan]).arrayBuffer()]);
    }
  });
}

/**
 * @param {string} key
 * @param {string} kind
 * @param {string} offers
 */
async function openEntry(key, kind, offers) {
  /** @type {Entry | undefined} */
  const entry = await transact("readonly", (store) => store.get(JSON.parse(key)));
  if (entry === undefined) throw new DOMException("no graph is saved under this key", "NotFoundError");
  if (!entry?.manifest) throw damaged("the entry", "it has no manifest");
  /** @param {import("./format.d.ts").FileEntry} wanted */
  const reader = (wanted) => {
    const file = entry.files?.[wanted.file];
    const blob = Array.isArray(file) ? new Blob(file) : file;
    if (!(blob instanceof Blob)) throw damaged("the entry", `it has no ${wanted.file}`);
    return new CheckedReader(wanted, blob.stream());
  };
  const plan = await reader(choosePlan(entry.manifest, kind, JSON.parse(offers))).text();
  const weights = reader(entry.manifest.weights);
  return {
    plan,
    take: forPython((/** @type {number} */ offset, /** @type {number} */ size) => weights.take({ offset, size })),
    finish: forPython(() => weights.finish()),
    cancel: () => weights.cancel(),
  };
}

/** Keys come and go as JSON, which can spell any string. */
export const graphStore = {
  draft: () => new Draft(),
  open: forPython(openEntry),
  list: forPython(async () => JSON.stringify(await transact("readonly", (store) => store.getAllKeys()))),
  remove: forPython((/** @type {string} */ key) => transact("readwrite", (store) => store.delete(JSON.parse(key)))),
};
