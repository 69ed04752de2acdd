// jax-js under `jit`, as a runtime for trial.mjs. serving.py bundles this file with what it imports.

import { defaultDevice, init, jit, numpy } from "@jax-js/jax";
import { ONNXModel } from "@jax-js/onnx";
import manifest from "../../js_shim/package.json" with { type: "json" };
import { describeDevice, download } from "./probes.mjs";

export async function open({ url, provider, threads }) {
  // It has no setting for threads, and takes one for each core.
  Object.defineProperty(navigator, "hardwareConcurrency", { value: threads });
  if (!(await init(provider)).includes(provider)) throw new Error(`jax-js found no ${provider} device`);
  defaultDevice(provider);
  const run = jit(new ONNXModel(await download(url)).run);
  return async (inputs) => {
    const arrays = run(Object.fromEntries(Object.entries(inputs).map(([name, input]) => [name, upload(input)])));
    const outputs = {};
    for (const [name, array] of Object.entries(arrays)) {
      outputs[name] = { type: array.dtype, dims: array.shape, data: await array.data() };
    }
    return outputs;
  };
}

export async function describe(job) {
  return `jax-js ${manifest.devDependencies["@jax-js/jax"]}, ${await describeDevice(job)}`;
}

function upload({ type, dims: shape, data }) {
  if (type === "int64") return numpy.array(Int32Array.from(data, Number), { shape, dtype: "int32" }); // It has no wider.
  return numpy.array(type === "float16" ? new Float16Array(data.buffer) : data, { shape, dtype: type });
}
