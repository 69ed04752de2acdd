// All the JavaScript that Python calls. The shim bundles it, and page.py imports it from the wheel.

import { openWasm } from "./players/wasm-remote.js";
import { requestAdapter } from "./players/webgpu-adapter.js";
import { WebGpuPlayer } from "./players/webgpu-player.js";
import { graphStore } from "./stored/graph-store.js";

export { graphStore, openWasm, requestAdapter, WebGpuPlayer };

/** @typedef {import("./players/player.d.ts").Copy} Copy */

/** @type {Set<() => void>} */
const closers = new Set();

/**
 * Gives Python a player's methods. Those that return a promise take a request's number first, and `answer` it later,
 * which costs Python far less than to follow the promise.
 * @param {import("./players/player.d.ts").Player<unknown>} player
 * @param {(request: number, value: unknown) => void} answer
 * @param {(message: string) => void} lose
 */
export function connect(player, answer, lose) {
  const close = () => player.close();
  closers.add(close);
  /** @param {() => void} call */
  const unlessClosed = (call) => {
    try {
      if (closers.has(close)) call();
    } catch (error) {
      if (closers.has(close)) throw error; // or else Python died of this call, which has been reported
    }
  };
  /** @param {number} request @param {Promise<unknown> | undefined} result */
  const reply = (request, result) => void result?.then((value) => unlessClosed(() => answer(request, value)));
  player.failed.then((message) => {
    unlessClosed(() => lose(message));
    closers.delete(close);
  });
  /** @type {Record<string, (first: number, ...others: any[]) => void>} */
  const methods = {
    create: (request, buffer, size, data) => reply(request, player.create(buffer, size, data)),
    share: (request, buffer, data) => reply(request, player.share?.(buffer, data)),
    write: (buffer, data) => player.write(buffer, data),
    read: (request, buffer, size) => reply(request, player.read(buffer, size)),
    load: (request, program, code, steps, parameters, buffers) =>
      reply(request, player.load(program, code, steps, parameters, buffers)),
    run: (program, only, ...tensors) => player.run(program, tensors, only),
    runStaged: (program, staging, ...buffers) => {
      /** @type {[number[], Copy[], Copy[]]} They name buffers by their places. */
      const [bound, ...copies] = JSON.parse(staging);
      const [before = [], after = []] = copies.map((list) =>
        list.map(([from, to, size]) => /** @type {Copy} */ ([buffers[from], buffers[to], size])),
      );
      const tensors = bound.map((place) => buffers[place]);
      player.runStaged(program, tensors, before, after);
    },
    profile: (request, program, tensors) => reply(request, player.profile?.(program, tensors).then(JSON.stringify)),
    finished: (request) => reply(request, player.finished()),
    free: (number) => player.free(number),
  };
  return methods;
}

/** Closes every player, once the Python that they answer to has died. */
export function disconnect() {
  for (const close of closers) close();
  closers.clear();
}

/**
 * Resolves to the SHA-256 of some bytes, or to nothing on a page that has no digests, or no room to make one.
 * @param {import("./players/player.d.ts").Bytes} bytes
 */
export async function digest(bytes) {
  const hash = await globalThis.crypto?.subtle?.digest("SHA-256", bytes).catch(() => undefined);
  return hash && new Uint32Array(hash).join();
}

/** Resolves after the tasks that are due, if it can. Python's own loop posts messages, which keep timers waiting. */
export function laterTask() {
  return Reflect.get(globalThis, "scheduler")?.postTask?.(() => {});
}

/**
 * Keeps a memory from growing past `limit` bytes. Emscripten's allocator then fails, as it would at 4 GiB.
 * @param {WebAssembly.Memory} memory
 * @param {number} limit
 */
export function capMemory(memory, limit) {
  memory.grow = (pages) => {
    if (memory.buffer.byteLength + pages * 2 ** 16 > limit) throw new RangeError("the heap is at its limit");
    return WebAssembly.Memory.prototype.grow.call(memory, pages);
  };
}
