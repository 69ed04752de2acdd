// The page's side of worker.js.

import { contextOptions, showBackend, showStartUp, startUpProblem } from "../shared/backend.js";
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
    worker.onerror = (event) => {
      event.preventDefault();
      reject(event.message ? new Error(event.message) : startUpProblem("worker.js did not load."));
    };
    worker.onmessage = (/** @type {MessageEvent<import("./worker.js").Message>} */ { data }) => {
      if (data.progress) showStartUp(data.progress);
      if (data.backend) {
        showBackend(data.backend);
        showProgress("Compiling and running");
      }
      if (data.result) resolve(data.result);
      if (data.failure)
        reject(data.failure.inProgram ? new Mistake(data.failure) : startUpProblem(data.failure.message));
    };
    worker.postMessage({ code, options: contextOptions() });
  });
}
