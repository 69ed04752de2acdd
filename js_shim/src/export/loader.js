// An export's `load()`: fetches one plan and the weights, and sets them up on a player.

import { retried, stalled } from "../download.js";
import { chooseDevice } from "./device.js";
import { concernsFiles, Folder } from "./folder.js";
import { byteLength, ExportedGraph } from "./graph.js";
import { Session } from "./session.js";

/**
 * @typedef {import("../stored/format.d.ts").Plan} Plan
 * @typedef {import("./public.d.mts").LoadOptions} LoadOptions
 */

/**
 * @param {import("./folder.js").Contents} contents
 * @param {LoadOptions} options
 */
export async function loadExport(contents, options = {}) {
  if (Object(options) !== options) throw new TypeError("load takes an object of options");
  if ("createComputePipeline" in options) throw new TypeError("pass a GPUDevice as load({ device })");
  const { signal, onProgress } = options;
  if (signal && !signal.throwIfAborted) throw new TypeError("signal must be an AbortSignal, such as controller.signal");
  if (onProgress && typeof onProgress !== "function") throw new TypeError("onProgress must be a function");
  const folder = new Folder(contents, options.baseUrl);
  // The weights are on the device before they prove to be bad, so a second attempt at them starts from nothing.
  return retried((cache) => loadOnce(folder, options, cache), concernsFiles).catch(async (error) => {
    if (concernsFiles(error) && !stalled(error)) await folder.refreshIndex().catch(() => {});
    throw error;
  });
}

/**
 * @param {Folder} folder
 * @param {LoadOptions} options
 * @param {RequestCache} cache for the weights
 */
async function loadOnce(folder, options, cache) {
  const { signal, onProgress } = options;
  signal?.throwIfAborted();
  const session = new Session();
  const abort = () => session.end(signal?.reason);
  signal?.addEventListener("abort", abort);
  const { manifest } = folder;
  /** @param {import("../stored/format.d.ts").PlanEntry} entry */
  const fetchPlan = (entry) => early(folder.plan(entry, session.signal));
  const worker = () => folder.worker();
  try {
    const weights = early(folder.stream(manifest.weights, { signal: session.signal, cache, onProgress }));
    const chosen = await session.unlessEnded(
      chooseDevice({ manifest, worker, fetchPlan }, options).then(session.adopt),
    );
    const plan = await chosen.plan;
    for (const stage of [...plan.setup, plan.run]) session.precompile(stage);
    const program = await setUp(session, plan, await weights);
    const tensors = [...plan.inputs, ...plan.outputs].map((port) => session.create(byteLength(port)));
    await session.created();
    return new ExportedGraph(session, chosen.info, plan, program, tensors, Boolean(options.device));
  } catch (error) {
    session.end(error);
    throw session.signal.reason; // the first cause, and not what followed from it
  } finally {
    signal?.removeEventListener("abort", abort);
  }
}

/**
 * Lets a download begin before there is a device to take it. Its failure is reported only once it is awaited.
 * @template T
 * @param {Promise<T>} work
 */
function early(work) {
  work.catch(() => {});
  return work;
}

/**
 * Runs each set-up stage once its weights have come, and frees what no later stage takes. Resolves to the run stage.
 * @param {Session} session
 * @param {Plan} plan
 * @param {import("../stored/reader.js").CheckedReader} weights
 */
async function setUp(session, plan, weights) {
  const lastUse = new Map([...plan.setup, plan.run].flatMap((stage) => stage.constants.map((each) => [each, stage])));
  /** @type {number[]} The buffer of each constant, by its number. */
  const constants = [];
  const unread = [...plan.weights.entries()];
  let derived = plan.weights.length;

  /** @param {import("../stored/format.d.ts").Stage} stage */
  async function load(stage) {
    for (const wanted of stage.constants) {
      while (!constants[wanted]) {
        const [number, stretch] = /** @type {(typeof unread)[0]} */ (unread.shift());
        constants[number] = await session.upload(weights, stretch);
      }
    }
    const scratch = stage.scratch.map((size) => session.create(size));
    const taken = stage.constants.map((number) => Number(constants[number]));
    await session.created();
    return { program: await session.load(stage, [...scratch, ...taken]), scratch, taken };
  }

  for (const stage of plan.setup) {
    const { program, scratch, taken } = await load(stage);
    const results = stage.results.map((size) => session.create(size));
    for (const result of results) constants[derived++] = result;
    await session.created();
    session.player.run(program, results);
    const spent = taken.filter((_, place) => lastUse.get(Number(stage.constants[place])) === stage);
    for (const number of [program, ...scratch, ...spent]) session.player.free(number);
    if (plan.setup.length > 1) await session.unlessEnded(session.player.finished());
  }
  const { program } = await load(plan.run);
  await weights.finish();
  return program;
}
