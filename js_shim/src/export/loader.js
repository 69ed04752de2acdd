// An export's `load()`: fetches one plan and the weights, and sets them up on a player.

import { retried, stalled } from "../download.js";
import { chooseDevice } from "./device.js";
import { concernsFiles, Folder } from "./folder.js";
import { ExportedGraph } from "./graph.js";
import { Programs } from "./programs.js";
import { Runner } from "./runner.js";
import { early, Session } from "./session.js";
import { byteLength } from "./tensors.js";
import { setUp, WeightsFiles } from "./weights.js";

/**
 * @typedef {import("../stored/format.d.ts").FileEntry} FileEntry
 * @typedef {import("../stored/format.d.ts").Plan} Plan
 * @typedef {import("./public.d.mts").LoadOptions} LoadOptions
 * @typedef {Pick<Folder, "manifest" | "stream" | "worker">} Source where an export's files come from
 * @typedef {{session: Session, runner: Runner, backendInfo: import("./device.js").Chosen["info"]}} Loaded
 */

/**
 * @param {import("./folder.js").Contents} contents
 * @param {LoadOptions | null} [options]
 */
export async function loadExport(contents, options) {
  options ??= {};
  if (Object(options) !== options) throw new TypeError("load takes an object of options");
  if ("createComputePipeline" in options) throw new TypeError("pass a GPUDevice as load({ device })");
  const { signal, onProgress } = options;
  if (signal && !signal.throwIfAborted) throw new TypeError("signal must be an AbortSignal, such as controller.signal");
  if (onProgress && typeof onProgress !== "function") throw new TypeError("onProgress must be a function");
  const folder = new Folder(contents, options.baseUrl);
  try {
    return new ExportedGraph(await loadFrom(folder, options));
  } catch (error) {
    if (concernsFiles(error) && !stalled(error)) await folder.refreshIndex().catch(() => {});
    throw error;
  }
}

/**
 * The weights are on the device before they prove to be bad, so a second attempt at them starts from nothing.
 * @param {Source} source
 * @param {LoadOptions} options
 */
export function loadFrom(source, options) {
  return retried((cache) => loadOnce(source, options, cache), concernsFiles);
}

/**
 * @param {Source} source
 * @param {LoadOptions} options
 * @param {RequestCache} cache for the weights
 * @returns {Promise<Loaded>}
 */
async function loadOnce(source, options, cache) {
  const { signal, onProgress } = options;
  signal?.throwIfAborted();
  const session = new Session();
  const abort = () => session.end(signal?.reason);
  signal?.addEventListener("abort", abort);
  const { manifest } = source;
  const fetchJson = jsonFrom(source, session.signal);
  const fetchPlan = (/** @type {FileEntry} */ entry) => early(fetchJson(entry).then(withCases));
  const worker = () => source.worker();
  try {
    const files = new WeightsFiles(source, session, cache, onProgress);
    const chosen = await session.unlessEnded(
      chooseDevice({ manifest, worker, fetchPlan }, options).then(session.adopt),
    );
    const plan = await chosen.plan;
    const runs = plan.cases.flatMap((each) => ("runs" in each ? each.runs : []));
    const inHand = runs.flatMap((run) => ("file" in run ? [] : run));
    for (const stage of [...plan.setup, ...inHand]) session.precompile(stage);
    const { buffers, whole } = files.upload(plan.weights);
    const programs = new Programs(session, await setUp(session, plan, buffers), plan.states, fetchJson);
    for (const run of inHand) await programs.load(run);
    await session.unlessEnded(whole);
    return { session, runner: new Runner(session, plan, programs, Boolean(options.device)), backendInfo: chosen.info };
  } catch (error) {
    session.end(error);
    throw session.signal.reason; // the first cause, and not what followed from it
  } finally {
    signal?.removeEventListener("abort", abort);
  }
}

/**
 * @param {Source} source
 * @param {AbortSignal} signal
 * @returns {(entry: FileEntry) => Promise<any>}
 */
function jsonFrom(source, signal) {
  return (entry) => retried(async (cache) => JSON.parse(await (await source.stream(entry, { signal, cache })).text()));
}

/**
 * A plain plan is one case, with no conditions.
 * @param {Plan | import("../stored/format.d.ts").PlainPlan} plan
 * @returns {Plan}
 */
function withCases(plan) {
  if ("cases" in plan) return plan;
  /** @param {typeof plan.inputs} ports */
  const sized = (ports) => ports.map((port) => ({ name: port.name, size: byteLength(port) }));
  const ports = { inputs: sized(plan.inputs), outputs: sized(plan.outputs) };
  const runs = [{ ...plan.run, ...ports, conditions: [], sizes: [], inPlace: [] }];
  const cases = [{ conditions: [], outputs: plan.outputs, runs }];
  const outputs = plan.outputs.filter(({ errors }) => !errors);
  return { ...plan, outputs, dimensions: [], states: [], kept: plan.run.constants, cases };
}
