// The WebAssembly player's memory. Addresses are plain numbers up to 4 GiB, and no bitwise operator touches one.

const PAGE = 2 ** 16;
const MOST_PAGES = 2 ** 16;
const LEAST_PAGES = 2 ** 13; // for a memory's maximum: with less, room is worth more than threads
const ALIGNMENT = 64; // a line of the cache

/**
 * Halves the maximum until the engine accepts it. A shared memory takes all its addresses at once, and iOS has few.
 * @param {number} initial
 * @param {boolean} shared
 * @param {number} leastPages
 */
function largestMemory(initial, shared, leastPages) {
  for (let maximum = MOST_PAGES; ; maximum /= 2) {
    try {
      return { memory: new WebAssembly.Memory({ initial, maximum, shared }), maximum };
    } catch (error) {
      if (maximum <= leastPages) throw error;
    }
  }
}

export class Heap {
  /** @type {{start: number, end: number}[]} The free stretches, in order. */
  #gaps;
  /** @type {Map<number, number>} The end of each allocation, by its start. */
  #ends = new Map();
  /** Nothing from here on has been written, so it is zero, and takes no real memory. */
  #fresh;

  /**
   * @param {number} reserved the bytes at the start that are never handed out
   * @param {boolean} shared
   * @param {number} [leastPages] if it could not grow to so many, this throws the engine's RangeError
   */
  constructor(reserved, shared, leastPages = LEAST_PAGES) {
    const { memory, maximum } = largestMemory(Math.ceil(reserved / PAGE), shared, leastPages);
    this.memory = memory;
    this.mostPages = maximum;
    this.#gaps = [{ start: reserved, end: maximum * PAGE }];
    this.#fresh = reserved;
  }

  get empty() {
    return this.#ends.size === 0;
  }

  /**
   * Returns the address of `size` bytes, which hold `data` and otherwise zeros, or nothing if there is no room.
   * @param {number} size
   * @param {Uint8Array} [data]
   */
  allocate(size, data) {
    const length = Math.ceil(Math.max(size, 1) / ALIGNMENT) * ALIGNMENT;
    const gap = this.#gaps.find(({ start, end }) => end - start >= length);
    if (!gap || !this.#reach(gap.start + length)) return undefined;
    const { start } = gap;
    gap.start += length;
    this.#ends.set(start, gap.start);
    this.bytes(start, length).fill(0, data?.length ?? 0, Math.max(this.#fresh - start, 0));
    this.#fresh = Math.max(this.#fresh, gap.start);
    if (data) this.bytes(start, size).set(data);
    if (gap.start === gap.end) this.#gaps.splice(this.#gaps.indexOf(gap), 1);
    return start;
  }

  /** @param {number} start */
  free(start) {
    const freed = { start, end: this.#ends.get(start) ?? start };
    this.#ends.delete(start);
    const touching = this.#gaps.filter((gap) => gap.end === freed.start || gap.start === freed.end);
    const place = this.#gaps.findIndex((gap) => gap.end >= freed.start);
    const joined = {
      start: Math.min(start, touching[0]?.start ?? start),
      end: Math.max(freed.end, touching.at(-1)?.end ?? 0),
    };
    this.#gaps.splice(place < 0 ? this.#gaps.length : place, touching.length, joined);
  }

  /**
   * @param {number} start
   * @param {number} length
   */
  bytes(start, length) {
    return new Uint8Array(this.memory.buffer, start, length);
  }

  /** @param {number} end */
  #reach(end) {
    const missing = Math.ceil((end - this.memory.buffer.byteLength) / PAGE);
    try {
      if (missing > 0) this.memory.grow(missing);
      return true;
    } catch {
      return false;
    }
  }
}
