// Where the visitor's code runs, with a polyfill of its own, so that the page stays alive and can end it.

import { messageOf } from "../shared/problem.js";
import { lineOf, runProgram } from "./program.js";

/**
 * @typedef {{code?: string, options: MLContextOptions}} Request without code, it only finds the backend
 * @typedef {object} Message from the worker. One with `result` or `failure` ends the request.
 * @property {{file: string, loaded: number, total: number}} [progress]
 * @property {boolean} [started] Python has, and the device is next
 * @property {MLBackendInfo} [backend]
 * @property {import("./program.js").Result} [result]
 * @property {{message: string, line?: number, inProgram: boolean}} [failure]
 */

/** @type {(message: Message, transfer?: Transferable[]) => void} */
const tell = (message, transfer) => postMessage(message, { transfer });

addEventListener("message", async (/** @type {MessageEvent<Request>} */ { data: { code, options } }) => {
  let context;
  try {
    /** @type {typeof webnnPy} */
    const { install, preload } = await import(new URL("../webnn/webnn.mjs", import.meta.url).href);
    install({ force: true, onProgress: (progress) => tell({ progress }) });
    await preload();
    tell({ started: true });
    context = await navigator.ml.createContext(options);
    tell({ backend: context.backendInfo });
    const result = code === undefined ? { outputs: [], kernels: [] } : await runProgram(context, code);
    tell(
      { result },
      result.outputs.map(({ values }) => values.buffer),
    );
  } catch (error) {
    tell({ failure: { message: messageOf(error), line: lineOf(error), inProgram: Boolean(context) } });
  } finally {
    context?.destroy();
  }
});
