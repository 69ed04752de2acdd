// A device may be the application's own, so every call on it is inside error scopes that close before it returns.

/** @type {GPUErrorFilter[]} */
const FILTERS = ["validation", "internal", "out-of-memory"];

/**
 * Runs WebGPU calls, and resolves to the message of an error that they caused.
 * @param {GPUDevice} device
 * @param {() => void} calls
 */
export async function scoped(device, calls) {
  for (const filter of FILTERS) device.pushErrorScope(filter);
  let thrown;
  try {
    calls();
  } catch (error) {
    thrown = String(error);
  }
  const errors = await Promise.all(FILTERS.map(() => device.popErrorScope().catch(() => null)));
  return thrown ?? errors.find(Boolean)?.message;
}
