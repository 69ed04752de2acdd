// Finds a page's WebGPU adapter, and opens devices on it.

/** @type {WeakSet<GPUDevice>} Those that were opened here, whose queue no application shares. */
export const ownDevices = new WeakSet();

/** @param {GPUAdapterInfo | undefined} info */
export function describe(info) {
  const words = [info?.vendor, info?.architecture, info?.device, info?.description].filter(Boolean);
  return { name: words.join(" ") || "an unnamed adapter", software: Boolean(info?.isFallbackAdapter) };
}

/** @param {GPUPowerPreference | undefined} powerPreference */
export async function requestAdapter(powerPreference) {
  const gpu = globalThis.navigator?.gpu;
  if (!gpu) return "this environment has no WebGPU";
  const adapter = await gpu.requestAdapter(powerPreference ? { powerPreference } : {}).catch(() => null);
  if (!adapter) return "there is no WebGPU adapter";
  /** @param {(keyof GPUSupportedLimits)[]} wanted */
  const open = async (...wanted) => {
    const requiredLimits = Object.fromEntries(wanted.map((name) => [name, Number(adapter.limits[name])]));
    const device = await adapter.requestDevice({ label: "webnn-py", requiredLimits }).catch(String);
    if (typeof device !== "string") ownDevices.add(device);
    return device;
  };
  return { ...describe(adapter.info), open };
}
