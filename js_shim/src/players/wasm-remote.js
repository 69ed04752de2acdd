// Opens the WebAssembly player: in a worker for a Window, whose thread must stay free, and inline anywhere else.

import { WasmPlayer } from "./wasm-player.js";

/**
 * @typedef {import("./player.d.ts").Bytes} Bytes
 * @typedef {import("./player.d.ts").Player<Bytes>} Player
 * @typedef {{player: Player, threads: number, inWorker: boolean, relaxed: boolean}} Opened
 */

// As it was before `install({ workers: true })` wrapped it.
const Thread = globalThis.Worker;

/** @type {Promise<Opened | string> | undefined} */
let opening;

/**
 * Resolves to the realm's player, or to why there can be none. After a failure, the next call makes another.
 * @param {string} script the URL of wasm-worker.js
 */
export function openWasm(script) {
  opening ??= openOwnWasm(script);
  return opening;
}

/**
 * The same, but a new player, for the caller to close.
 * @param {string} script
 */
export async function openOwnWasm(script) {
  if (!validates([0xfd, 0x62])) return "this engine has no WebAssembly SIMD"; // i8x16.popcnt
  const inWindow = "document" in globalThis;
  /** @type {Player & {threads: number} | undefined} */
  let remote;
  try {
    if (inWindow) remote = await new RemotePlayer(script).started;
  } catch (reason) {
    console.warn(`webnn-py: CPU contexts compute on the page's own thread, because ${reason}`);
  }
  const player = remote ?? new WasmPlayer(Thread && !inWindow ? () => spawn(script) : undefined);
  player.failed.then(() => {
    opening = undefined;
  });
  return { player, threads: player.threads, inWorker: Boolean(remote), relaxed: hasRelaxedSimd() };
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
 * A worker's script must be of the page's origin, but may import one from anywhere.
 * @param {string} script
 */
export function spawn(script) {
  const importer = new Blob([`import ${JSON.stringify(script)};`], { type: "text/javascript" });
  const url = new URL(script).origin === location.origin ? script : URL.createObjectURL(importer);
  return new Thread(url, { type: "module", name: "webnn-py" });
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
    /** @type {Promise<RemotePlayer>} */
    this.started = new Promise((resolve, reject) => {
      this.failed.then(reject).then(() => this.#worker.terminate());
      this.#worker.onmessage = ({ data: { request, value, threads, failure } }) => {
        this.#waiting.get(request)?.(value);
        this.#waiting.delete(request);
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
