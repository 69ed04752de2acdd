// onnxruntime-web on a provider of its own, as a runtime for trial.mjs.

import * as ort from "onnxruntime-web";
import { mapValues } from "/harness/page.mjs";
import { describeDevice, download } from "./probes.mjs";

export const client = `onnxruntime-web ${ort.env.versions.web}`;

export async function open(job, options = { executionProviders: [job.provider] }) {
  ort.env.wasm.numThreads = job.threads;
  const model = await download(job.url);
  const session = await ort.InferenceSession.create(model, { freeDimensionOverrides: job.freeDimensions, ...options });
  return (inputs) => session.run(mapValues(inputs, ({ type, data, dims }) => new ort.Tensor(type, data, dims)));
}

export async function describe({ device }) {
  return `${client}, ${await describeDevice({ device, threads: ort.env.wasm.numThreads })}`;
}
