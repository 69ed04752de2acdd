// onnxruntime-web on the polyfill, as a runtime for trial.mjs.

import * as onnxruntime from "./onnxruntime.mjs";
import * as polyfill from "./polyfill.mjs";

export const { builds } = polyfill;

export async function open(job) {
  await polyfill.install();
  // The client computes nothing itself, so threads of its own would only take memory.
  return onnxruntime.open(
    { ...job, threads: 1 },
    {
      executionProviders: [{ name: "webnn", deviceType: job.device }],
      extra: { session: { disable_cpu_ep_fallback: "1" } },
    },
  );
}

export function describe({ device }) {
  return `${polyfill.describe(device)} under ${onnxruntime.client}`;
}
