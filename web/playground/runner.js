// The page's side of worker.js.

import { contextOptions, showBackend, showStartUp, startUpProblem } from "../shared/backend.js";
import { STALL_SECONDS } from "../shared/files.js";
import { Problem } from "../shared/problem.js";
import { showProgress } from "../shared/status.js";
import { unlessAborted } from "../shared/tasks.js";

/** A fault in the visitor's code. */
export class Mistake extends Problem {
  /** @param {{message: string, line?: number}} fault */
  constructor({ message, line }) {
    super(line ? `Line ${line}: ${message}` : message, { retry: false });
    this.line = line;
  }
}

/** @type {Worker | undefined} */
let worker;

/**
 * @param {string | undefined} code
 * @param {AbortSignal} signal
 */
export async function runInWorker(code, signal) {
  worker ??= new Worker(new URL("worker.js", import.meta.url), { type: "module" });
  try {
    return await unlessAborted(ask(worker, code), signal);
  } catch (error) {
    if (!(error instanceof Mistake)) {
      worker.terminate(); // Nothing else ends an endless loop, or makes a realm forget a failed import.
      worker = undefined;
    }
    throw error;
  }
}

/** @type {(worker: Worker, code?: string) => Promise<import("./program.js").Result>} */
function ask(worker, code) {
  return new Promise((resolve, reject) => {
    // Once the worker's modules have arrived it says so, and its polyfill watches the other downloads.
    const stalled = () => reject(startUpProblem(`The worker said nothing for ${STALL_SECONDS} seconds.`));
    const timer = setTimeout(stalled, 1000 * STALL_SECONDS);
    worker.onerror = (event) => {
      event.preventDefault();
      reject(event.message ? new Error(event.message) : startUpProblem("worker.js did not load."));
    };
    worker.onmessage = (/** @type {MessageEvent<import("./worker.js").Message>} */ { data }) => {
      const { progress, started, backend, result, failure } = data;
      clearTimeout(timer);
      if (progress) showStartUp(progress);
      if (started) showProgress("Waiting for the device");
      if (backend) {
        showBackend(backend);
        showProgress("Compiling and running");
      }
      if (result) resolve(result);
      if (failure) reject(failure.inProgram ? new Mistake(failure) : startUpProblem(failure.message));
    };
    worker.postMessage({ code, options: contextOptions() });
  });
}
