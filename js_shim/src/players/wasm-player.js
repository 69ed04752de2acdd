// Plays a routine of generated WebAssembly, on the caller's thread and perhaps some helpers. It makes no decisions.

import { Constants } from "./wasm-constants.js";
import { Heap } from "./wasm-heap.js";
import { instantiate, runAlone, runTogether, WORKSPACE_BYTES } from "./wasm-threads.js";

/**
 * @typedef {import("./player.d.ts").Bytes} Bytes
 * @typedef {import("./player.d.ts").Step} Step
 * @typedef {import("./player.d.ts").Player<Bytes>} Player
 * @typedef {object} Program
 * @property {import("./wasm-threads.js").Job[]} jobs
 * @property {import("./wasm-threads.js").Kernel[]} kernels
 * @property {[word: number, tensor: number][]} patches where each dispatch's addresses go among the blocks
 * @property {number} words the length of the blocks
 * @property {boolean} together whether the helpers have it too
 */

const MOST_THREADS = 8;
const WORTH_RETURNING = 2 ** 26; // bytes of an empty memory, which cannot shrink but can be replaced

/** @implements {Player} */
export class WasmPlayer {
  /** @type {Map<number, number>} The address of each buffer, and of each program's blocks. */
  #addresses = new Map();
  /** @type {Map<number, Program>} */
  #programs = new Map();
  /** @type {Worker[]} */
  #helpers = [];
  #heap;
  #constants = new Constants();
  /** @type {(message: string) => void} */
  #fail = () => {};
  /** @type {Promise<string>} */
  failed = new Promise((resolve) => {
    this.#fail = resolve;
  });

  /** @param {() => Worker} [spawn] starts a helper. This thread must be one that may block. */
  constructor(spawn) {
    const cores = spawn && globalThis.crossOriginIsolated ? navigator.hardwareConcurrency : 1;
    // Beyond four, half of the cores are usually the other halves' twins, which multiply no faster.
    this.threads = Math.min(cores, Math.max(4, Math.floor(cores / 2)), MOST_THREADS);
    try {
      this.#heap = this.#newHeap();
    } catch {
      this.threads = 1; // A memory that is not shared can take its addresses as it grows.
      this.#heap = this.#newHeap();
    }
    for (let thread = 1; spawn && thread < this.threads; thread++) {
      const helper = spawn();
      helper.onerror = (event) => event.preventDefault(); // The others do its share, or notice that it failed in a task.
      helper.postMessage({ thread });
      this.#helpers.push(helper);
    }
  }

  /** @type {Player["create"]} */
  async create(buffer, size, data) {
    const address = this.#heap.allocate(size, data);
    if (address === undefined) return "there is no room";
    this.#addresses.set(buffer, address);
  }

  /** @type {NonNullable<Player["share"]>} */
  async share(buffer, data) {
    const entry = this.#constants.acquire(this.#heap, data);
    if (!entry) return data;
    this.#addresses.set(buffer, entry.address);
    data.buffer.transfer?.(0); // This frees it now, where a collection might never come.
    return entry.serial;
  }

  /** @type {Player["write"]} */
  write(buffer, data, offset = 0, own = false) {
    this.#heap.bytes(this.#addressOf(buffer) + offset, data.length).set(data);
    if (own) data.buffer.transfer?.(0); // frees it now, and not at the next collection
  }

  /** @type {Player["read"]} */
  async read(buffer, size) {
    try {
      return this.#heap.bytes(this.#addressOf(buffer), size).slice();
    } catch {
      return undefined;
    }
  }

  /**
   * Lays out a block for each step: the addresses of its buffers, then its parameters.
   * @type {Player["load"]}
   */
  async load(program, binary, json, parameters, buffers) {
    /** @type {Step[]} */
    const steps = JSON.parse(json);
    const words = steps.reduce((sum, step) => sum + step.bindings.length + step.parameters[1] / 4, 0);
    const start = this.#heap.allocate(4 * words);
    if (start === undefined) return "memory";
    this.#addresses.set(program, start);
    const { memory } = this.#heap;
    const blocks = new Uint32Array(memory.buffer, start, words);
    /** @type {Program["patches"]} */
    const patches = [];
    let word = 0;
    const jobs = steps.map(({ kernel, bindings, parameters: [offset, size], grid: [tasks] }) => {
      const block = start + 4 * word;
      for (const [number] of bindings) {
        if (number < buffers.length) blocks[word++] = this.#addressOf(buffers[number]);
        else patches.push([word++, number - buffers.length]);
      }
      this.#heap.bytes(start + 4 * word, size).set(parameters.subarray(offset, offset + size));
      word += size / 4;
      return { kernel, block, tasks };
    });
    try {
      const work = { module: await WebAssembly.compile(binary), memory, jobs };
      const together = this.threads > 1 && jobs.some(({ tasks }) => tasks > 1);
      if (together) this.#tellHelpers({ program, work });
      this.#programs.set(program, { jobs, kernels: await instantiate(work), patches, words, together });
    } catch (error) {
      this.free(program);
      return `the generated WebAssembly did not compile: ${error}`;
    }
  }

  /** @type {Player["run"]} */
  run(program, tensors) {
    this.#play(program, tensors);
  }

  /** @type {Player["runStaged"]} */
  runStaged(program, tensors, before, after) {
    /** @param {import("./player.d.ts").Copy} copy */
    const copy = ([from, to, size]) =>
      this.write(to, /** @type {Bytes} */ (this.#heap.bytes(this.#addressOf(from), size)));
    before.forEach(copy);
    this.#play(program, tensors);
    after.forEach(copy);
  }

  /** @type {NonNullable<Player["profile"]>} */
  async profile(program, tensors) {
    const times = [performance.now()];
    this.#play(program, tensors, () => times.push(performance.now()));
    return times.slice(1).map((time, step) => (time - Number(times[step])) / 1000);
  }

  async finished() {}

  /** @type {Player["free"]} */
  free(number) {
    const address = this.#addresses.get(number);
    if (address === undefined) return;
    if (this.#programs.get(number)?.together) this.#tellHelpers({ program: number });
    this.#programs.delete(number);
    this.#addresses.delete(number);
    if (!this.#constants.release(address)) this.#heap.free(address);
    if (this.#heap.empty && this.#heap.memory.buffer.byteLength > WORTH_RETURNING) {
      try {
        this.#heap = this.#newHeap(this.#heap.mostPages);
      } catch {
        // The old one will do.
      }
    }
  }

  close() {
    for (const helper of this.#helpers) helper.terminate();
    this.#fail("the player was closed");
  }

  /** @param {number} [leastPages] */
  #newHeap(leastPages) {
    return new Heap(this.threads * WORKSPACE_BYTES, this.threads > 1, leastPages);
  }

  /** @param {number | undefined} number */
  #addressOf(number) {
    const address = this.#addresses.get(Number(number));
    if (address === undefined) throw new Error(`there is no buffer ${number}`);
    return address;
  }

  /** @param {object} message */
  #tellHelpers(message) {
    for (const helper of this.#helpers) helper.postMessage(message);
  }

  /**
   * @param {number} program
   * @param {number[]} tensors
   * @param {() => void} [afterStep]
   */
  #play(program, tensors, afterStep) {
    try {
      const { jobs, kernels, patches, words, together } = /** @type {Program} */ (this.#programs.get(program));
      const blocks = new Uint32Array(this.#heap.memory.buffer, this.#addressOf(program), words);
      for (const [word, tensor] of patches) blocks[word] = this.#addressOf(tensors[tensor]);
      if (!together) return runAlone(jobs, kernels, afterStep);
      const counters = new Int32Array(new SharedArrayBuffer(4 * (2 * jobs.length + 1)));
      this.#tellHelpers({ program, counters });
      runTogether(jobs, kernels, counters, 0, afterStep);
    } catch (error) {
      this.#fail(`a dispatch failed: ${error}`);
    }
  }
}
