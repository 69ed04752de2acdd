// The device of an exported graph: chosen as api/ml.py chooses a context's, and held until the graph is destroyed.
// tests/export/test_parity.py holds the two to one table of cases.

import { hasRelaxedSimd, openOwnWasm } from "../players/wasm-remote.js";
import { requestAdapter } from "../players/webgpu-adapter.js";
import { WebGpuPlayer } from "../players/webgpu-player.js";
import { choosePlan } from "../stored/reader.js";

/**
 * @typedef {import("../stored/format.d.ts").Manifest} Manifest
 * @typedef {import("../stored/format.d.ts").Plan} Plan
 * @typedef {{manifest: Manifest, worker(): Promise<string>, fetchPlan(entry: import("../stored/format.d.ts").PlanEntry): Promise<Plan>}} Folder
 * @typedef {object} Chosen
 * @property {import("../players/player.d.ts").Player<any>} player
 * @property {Promise<Plan>} plan
 * @property {{backend: "wgsl" | "wasm", adapter: string, reason: string}} info
 * @property {boolean} sharedMemory
 * @property {() => void} close
 */

let warned = false;

/**
 * @param {Folder} folder
 * @param {import("./public.d.mts").LoadOptions} options
 * @returns {Promise<Chosen>}
 */
export async function chooseDevice(folder, options) {
  const { device, deviceType, powerPreference = "default", accelerated = true } = options;
  if (deviceType !== undefined) checkChoice("deviceType", deviceType, ["cpu", "gpu", "npu"]);
  checkChoice("powerPreference", powerPreference, ["default", "high-performance", "low-power"]);
  if (device !== undefined) {
    if (!device?.createComputePipeline) throw new TypeError("device must be a GPUDevice");
    if (deviceType === "cpu" || !accelerated)
      throw new TypeError("a GPUDevice cannot be combined with a request for the CPU");
    return onGpu(folder, device, "the application gave its own device");
  }
  if (!accelerated) return onCpu(folder, "acceleration was turned off");
  if (deviceType === "cpu") return onCpu(folder, "the application asked for the CPU");
  const asked = deviceType === "gpu";
  const opened = await openDevice(folder.manifest, powerPreference === "default" ? undefined : powerPreference, asked);
  if (typeof opened === "string") {
    if (asked && !warned) console.warn(`webnn-py: ${opened}, so the graph computes on the CPU`);
    warned ||= asked;
    return onCpu(folder, opened);
  }
  try {
    const chosen = onGpu(folder, opened, asked ? "the application asked for the GPU" : "there is a hardware adapter");
    return { ...chosen, close: () => opened.destroy() };
  } catch (error) {
    opened.destroy();
    if (asked) throw error;
    return onCpu(folder, /** @type {Error} */ (error).message);
  }
}

/**
 * @param {string} name
 * @param {string} value
 * @param {string[]} choices
 */
function checkChoice(name, value, choices) {
  if (!choices.includes(value))
    throw new TypeError(`${name} must be one of ${choices.join(", ")}, not ${String(value)}`);
}

/**
 * Resolves to a device with the most that its adapter has of what the plans need, or to why there is none.
 * @param {Manifest} manifest
 * @param {GPUPowerPreference | undefined} powerPreference
 * @param {boolean} evenSoftware
 */
async function openDevice({ plans }, powerPreference, evenSoftware) {
  const adapter = await requestAdapter(powerPreference);
  if (typeof adapter === "string") return adapter;
  if (adapter.software && !evenSoftware) {
    return `the only WebGPU adapter, ${adapter.name}, is a software one and slower than the CPU backend`;
  }
  const limits = plans.flatMap(({ kind, needs }) => (kind === "wasm" ? [] : Object.keys(needs)));
  const device = await adapter.open(.../** @type {(keyof GPUSupportedLimits)[]} */ (limits));
  return typeof device === "string" ? `the adapter ${adapter.name} gave no device: ${device}` : device;
}

/**
 * @param {Folder} folder
 * @param {GPUDevice} device
 * @param {string} reason
 * @returns {Chosen}
 */
function onGpu({ manifest, fetchPlan }, device, reason) {
  const player = new WebGpuPlayer(device);
  const kind = player.adapter.software ? "wgsl-software" : "wgsl-hardware";
  const plan = fetchPlan(choosePlan(manifest, kind, device.limits));
  const close = () => player.close();
  return { player, plan, info: { backend: "wgsl", adapter: player.adapter.name, reason }, sharedMemory: false, close };
}

/**
 * @param {Folder} folder
 * @param {string} reason
 * @returns {Promise<Chosen>}
 */
async function onCpu({ manifest, worker, fetchPlan }, reason) {
  const plan = fetchPlan(choosePlan(manifest, "wasm", { relaxedSimd: Number(hasRelaxedSimd()) }));
  const { player, threads, adapter } = await openOwnWasm(worker).catch((error) => {
    throw new DOMException(`${reason}, and ${error.message}`, error.name);
  });
  const close = () => player.close();
  return { player, plan, info: { backend: "wasm", adapter, reason }, sharedMemory: threads > 1, close };
}
