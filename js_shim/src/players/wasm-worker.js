// A worker of the WebAssembly player. Its first message says which kind: the one that serves a Window, or a helper.

import { spawn } from "./spawn.js";
import { WasmPlayer } from "./wasm-player.js";
import { helper } from "./wasm-threads.js";

/**
 * The far end of wasm-remote.js. A call whose request is 0 wants no answer.
 * @param {string} script
 * @param {string} lock
 */
async function serve(script, lock) {
  const player = new WasmPlayer("Worker" in globalThis ? () => spawn(script) : undefined);
  /** @param {unknown} reason */
  const giveUp = (reason) => postMessage({ failure: String(reason) });
  player.failed.then(giveUp);
  self.onmessage = ({ data: [request, method, ...given] }) => {
    /** @type {Promise<unknown> | undefined} */
    const result = Reflect.get(player, method).apply(player, given);
    result
      ?.then((value) =>
        postMessage({ request, value }, { transfer: value instanceof Uint8Array ? [value.buffer] : [] }),
      )
      .catch(giveUp);
  };
  await new Promise((held) => {
    if (!navigator.locks) held(undefined);
    navigator.locks?.request(lock, () => new Promise(() => held(undefined))).catch(held);
  });
  postMessage({ threads: player.threads });
}

self.onmessage = ({ data: { trial, thread, script, lock } }) => {
  if (trial) postMessage("started");
  else if (thread) self.onmessage = helper(thread);
  else
    serve(script, lock).catch((error) => postMessage({ failure: String(error), noRoom: error instanceof RangeError }));
};
