// Opens the WebAssembly player: in a worker for a Window, whose thread must stay free, and inline anywhere else.

import { helpersFrom, spawn, startEitherWay } from "./spawn.js";
import { WasmPlayer } from "./wasm-player.js";

/**
 * @typedef {import("./player.d.ts").Bytes} Bytes
 * @typedef {import("./player.d.ts").Player<Bytes>} Player
 * @typedef {import("./spawn.js").Script} Script
 * @typedef {{player: Player, threads: number, relaxed: boolean, adapter: string}} Opened
 */

/** @type {Promise<Opened | string> | undefined} */
let opening;

/**
 * Resolves to the realm's player, or to why there can be none. After a failure, the next call makes another.
 * @param {Script} script
 */
export function openWasm(script) {
  const forget = () => {
    opening = undefined;
  };
  opening ??= openOwnWasm(script).then(
    (opened) => {
      opened.player.failed.then(forget);
      return opened;
    },
    (error) => {
      forget();
      return error.message;
    },
  );
  return opening;
}

/**
 * Resolves to a new player, for the caller to close, or rejects with NotSupportedError or UnknownError.
 * @param {Script} script
 * @returns {Promise<Opened>}
 */
export async function openOwnWasm(script) {
  const hasSimd = validates([0xfd, 0x62]); // i8x16.popcnt
  if (!hasSimd) throw new DOMException("this engine has no WebAssembly SIMD", "NotSupportedError");
  const player = "document" in globalThis ? await forWindow(script) : inline(await helpersFrom(script));
  const [{ threads }, relaxed] = [player, hasRelaxedSimd()];
  const where = `${threads} thread${threads > 1 ? "s" : ""}${player instanceof RemotePlayer ? ", in a worker" : ""}`;
  return { player, threads, relaxed, adapter: `WebAssembly ${relaxed ? "relaxed " : ""}SIMD on ${where}` };
}

/** @param {Script} script */
async function forWindow(script) {
  const start = () => startEitherWay(script, async (url) => new RemotePlayer(url).started);
  try {
    return await start();
  } catch (reason) {
    // Before it refuses a memory, an engine collects those that were dropped, but only on the thread that asks.
    const own = inline();
    const remote = reason instanceof RangeError && (await start().catch(() => undefined));
    if (!remote) console.warn(`webnn-py: CPU contexts compute on the page's own thread, because ${reason}`);
    return remote || own;
  }
}

/** @param {() => Worker} [spawnHelper] */
function inline(spawnHelper) {
  try {
    return new WasmPlayer(spawnHelper);
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
    throw new DOMException(`there is no room for a WebAssembly memory (${error.message})`, "UnknownError");
  }
}

export function hasRelaxedSimd() {
  return validates([0xfd, 0x81, 0x02]); // i32x4.relaxed_trunc_f32x4_s
}

/**
 * Tells whether the engine knows an instruction from one vector to another.
 * @param {number[]} opcode
 */
function validates(opcode) {
  const body = [0, 0x20, 0, ...opcode, 0x0b];
  const header = [0, 97, 115, 109, 1, 0, 0, 0, 1, 6, 1, 0x60, 1, 0x7b, 1, 0x7b, 3, 2, 1, 0];
  return WebAssembly.validate(Uint8Array.of(...header, 10, body.length + 2, 1, body.length, ...body));
}

/**
 * The near end of wasm-worker.js.
 * @implements {Player}
 */
class RemotePlayer {
  threads = 1;
  #worker;
  #requests = 0;
  /** @type {Map<number, (value: any) => void>} */
  #waiting = new Map();
  /** @type {(message: string) => void} */
  #fail = () => {};
  /** @type {Promise<string>} */
  failed = new Promise((resolve) => {
    this.#fail = resolve;
  });

  /** @param {string} script */
  constructor(script) {
    const lock = `webnn-py ${Math.random()}`;
    this.#worker = spawn(script);
    this.#worker.onerror = (event) => {
      event.preventDefault();
      this.#fail(`the CPU worker failed: ${event.message ?? `${script.slice(0, 200)} did not load`}`);
    };
    /** @type {Promise<RemotePlayer>} It rejects with a RangeError if the worker could get no memory. */
    this.started = new Promise((resolve, reject) => {
      this.failed.then(reject).then(() => this.#worker.terminate());
      this.#worker.onmessage = ({ data: { request, value, threads, failure, noRoom } }) => {
        this.#waiting.get(request)?.(value);
        this.#waiting.delete(request);
        if (noRoom) reject(new RangeError(failure));
        if (failure) this.#fail(failure);
        if (!threads) return;
        // No event says that a worker was killed, but the lock that it holds then comes free.
        navigator.locks?.request(lock, () => this.#fail("the CPU worker stopped")).catch(() => {});
        this.threads = threads;
        resolve(this);
      };
    });
    this.#worker.postMessage({ lock, script });
  }

  /** @type {Player["create"]} */
  async create(buffer, size, data) {
    let moved;
    try {
      moved = data?.slice();
    } catch (error) {
      return String(error);
    }
    return this.#ask("create", [buffer, size, moved], moved);
  }

  /** @type {NonNullable<Player["share"]>} */
  share(buffer, data) {
    return this.#ask("share", [buffer, data], data);
  }

  /** @type {Player["write"]} */
  write(buffer, data, offset, own) {
    try {
      const moved = own ? data : data.slice(); // Posting a view would clone the whole of its buffer.
      this.#worker.postMessage([0, "write", buffer, moved, offset, true], [moved.buffer]);
    } catch (error) {
      this.#fail(`a write could not reach the CPU worker: ${error}`);
    }
  }

  /** @type {Player["read"]} */
  read(...given) {
    return this.#ask("read", given);
  }

  /** @type {Player["load"]} */
  load(...given) {
    return this.#ask("load", given);
  }

  /** @type {Player["run"]} */
  run(program, tensors) {
    this.#worker.postMessage([0, "run", program, tensors]);
  }

  /** @type {Player["runStaged"]} */
  runStaged(...given) {
    this.#worker.postMessage([0, "runStaged", ...given]);
  }

  /** @type {NonNullable<Player["profile"]>} */
  profile(...given) {
    return this.#ask("profile", given);
  }

  finished() {
    return this.#ask("finished", []);
  }

  /** @type {Player["free"]} */
  free(number) {
    this.#worker.postMessage([0, "free", number]);
  }

  close() {
    this.#fail("the player was closed");
  }

  /**
   * @param {keyof Player} method
   * @param {unknown[]} given
   * @param {Bytes} [moved]
   * @returns {Promise<any>}
   */
  #ask(method, given, moved) {
    return new Promise((resolve) => {
      this.#waiting.set(++this.#requests, resolve);
      this.#worker.postMessage([this.#requests, method, ...given], moved ? [moved.buffer] : []);
    });
  }
}
