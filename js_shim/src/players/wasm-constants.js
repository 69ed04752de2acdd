// Keeps one copy of equal constants. Comparing them here takes no memory, where a digest would copy each once more.

const SAMPLES = 64; // bytes that sort constants into likely equals

/** @typedef {{serial: number, key: string, address: number, users: number}} Entry */

export class Constants {
  /** @type {Map<string, Set<Entry>>} */
  #byKey = new Map();
  /** @type {Map<number, Entry>} */
  #byAddress = new Map();
  #serials = 0;

  /**
   * Finds a constant with the same bytes, or else allocates one. Returns nothing if there is no room.
   * @param {import("./wasm-heap.js").Heap} heap
   * @param {import("./player.d.ts").Bytes} data which starts its buffer
   */
  acquire(heap, data) {
    const samples = Array.from({ length: SAMPLES }, (_, i) => data[Math.floor((i * data.length) / SAMPLES) | (i & 3)]);
    const key = `${data.length} ${samples}`;
    const alike = this.#byKey.get(key) ?? new Set();
    let entry = [...alike].find(({ address }) => equal(heap.bytes(address, data.length), data));
    if (!entry) {
      const address = heap.allocate(data.length, data);
      if (address === undefined) return undefined;
      entry = { serial: ++this.#serials, key, address, users: 0 };
      this.#byKey.set(key, alike.add(entry));
      this.#byAddress.set(address, entry);
    }
    entry.users++;
    return entry;
  }

  /**
   * Gives up one use of an address, and tells whether others remain.
   * @param {number} address
   */
  release(address) {
    const entry = this.#byAddress.get(address);
    if (!entry || --entry.users) return Boolean(entry);
    this.#byAddress.delete(address);
    const alike = this.#byKey.get(entry.key);
    if (alike?.delete(entry) && !alike.size) this.#byKey.delete(entry.key);
    return false;
  }
}

/**
 * @param {Uint8Array} a
 * @param {Uint8Array} b
 */
function equal(a, b) {
  const words = Math.floor(a.length / 4);
  const [left, right] = [new Int32Array(a.buffer, a.byteOffset, words), new Int32Array(b.buffer, b.byteOffset, words)];
  for (let i = 0; i < words; i++) if (left[i] !== right[i]) return false;
  return a.subarray(4 * words).every((byte, i) => byte === b[4 * words + i]);
}
