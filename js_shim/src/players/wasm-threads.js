// Runs a program's steps, on one thread or on several that share its memory.
//
// Every thread runs the same loop: it claims tasks of a step until none is left, then waits until all are done. So
// nobody waits for a helper that is late, and one that is very late finds nothing to do.

/** As `WORKSPACE_BYTES` in wasm/emitter.py. Thread n has the nth such stretch of the memory. */
export const WORKSPACE_BYTES = 2 ** 22;

const SPINS = 20_000; // looks at a counter before sleeping on it: about as long as a thread takes to wake

/**
 * @typedef {{kernel: number, block: number, tasks: number}} Job a step, with the address of its block
 * @typedef {(block: number, task: number, workspace: number) => void} Kernel
 * @typedef {{module: WebAssembly.Module, memory: WebAssembly.Memory, jobs: Job[]}} Work
 */

/**
 * @param {Work} work
 * @returns {Promise<Kernel[]>} the function of each job
 */
export async function instantiate({ module, memory, jobs }) {
  const { exports } = await WebAssembly.instantiate(module, { player: { memory } });
  return jobs.map(({ kernel }) => /** @type {Kernel} */ (exports[kernel]));
}

/**
 * @param {Job[]} jobs
 * @param {Kernel[]} kernels
 * @param {() => void} [afterStep]
 */
export function runAlone(jobs, kernels, afterStep) {
  jobs.forEach(({ block, tasks }, step) => {
    const kernel = /** @type {Kernel} */ (kernels[step]);
    for (let task = 0; task < tasks; task++) kernel(block, task, 0);
    afterStep?.();
  });
}

/**
 * @param {Job[]} jobs
 * @param {Kernel[]} kernels
 * @param {Int32Array} counters for each step, the tasks claimed and those done; then whether a thread has failed
 * @param {number} thread
 * @param {() => void} [afterStep]
 */
export function runTogether(jobs, kernels, counters, thread, afterStep) {
  const failure = 2 * jobs.length;
  try {
    jobs.forEach(({ block, tasks }, step) => {
      const [kernel, claimed, done] = [/** @type {Kernel} */ (kernels[step]), 2 * step, 2 * step + 1];
      for (let task = Atomics.add(counters, claimed, 1); task < tasks; task = Atomics.add(counters, claimed, 1)) {
        kernel(block, task, thread * WORKSPACE_BYTES);
        if (Atomics.add(counters, done, 1) === tasks - 1) Atomics.notify(counters, done);
      }
      for (let spins = 0, seen = Atomics.load(counters, done); seen < tasks; seen = Atomics.load(counters, done)) {
        if (++spins < SPINS) continue;
        if (Atomics.load(counters, failure)) throw new Error("another thread failed");
        Atomics.wait(counters, done, seen, 100);
      }
      afterStep?.();
    });
  } catch (error) {
    Atomics.store(counters, failure, 1);
    throw error;
  }
}

/**
 * Returns the message handler of a helper.
 * @param {number} thread
 */
export function helper(thread) {
  /** @type {Map<number, Promise<[Job[], Kernel[]]>>} */
  const programs = new Map();
  /** @param {MessageEvent<{program: number, work?: Work, counters?: Int32Array}>} message */
  return ({ data: { program, work, counters } }) => {
    if (work) programs.set(program, Promise.all([work.jobs, instantiate(work)]));
    else if (counters) programs.get(program)?.then(([jobs, kernels]) => runTogether(jobs, kernels, counters, thread));
    else programs.delete(program);
  };
}
