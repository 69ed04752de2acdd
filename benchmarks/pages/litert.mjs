// LiteRT.js on its own CPU code, XNNPACK, as a runtime for trial.mjs. serving.py bundles this file with what it imports.

import { loadAndCompile, loadLiteRt, Tensor } from "@litertjs/core";
import manifest from "../../js_shim/package.json" with { type: "json" };
import { describeDevice, download } from "./probes.mjs";

export async function open({ url, threads }) {
  const [bytes] = await Promise.all([download(url), loadLiteRt("/litert/", { threads: threads > 1 })]);
  const model = await loadAndCompile(bytes, { accelerator: "wasm", cpuOptions: { numThreads: threads } });
  return async (inputs) => {
    const [{ data, dims }] = Object.values(inputs);
    const input = new Tensor(data, dims);
    const [output] = await model.run(input);
    const result = await output.data();
    input.delete();
    output.delete();
    return { logits: { type: "float32", dims: [result.length], data: result } };
  };
}

export async function describe(job) {
  return `LiteRT.js ${manifest.devDependencies["@litertjs/core"]}, ${await describeDevice(job)}`;
}
