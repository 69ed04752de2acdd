// llama.cpp, as a runtime for generation.mjs.

import { Wllama } from "/wllama/index.min.js";
import { describeDevice } from "./probes.mjs";

const BUILDS = ["single-thread/wllama.wasm", "multi-thread/wllama.wasm"];

export async function open({ url, threads, window }) {
  const wllama = new Wllama(Object.fromEntries(BUILDS.map((build) => [build, `/wllama/${build}`])), {
    suppressNativeLog: true,
  });
  // From a blob, since its own download would also write the file to disk.
  const file = await (await fetch(url)).blob();
  await wllama.loadModel([file], { n_threads: threads, n_ctx: window });
  await wllama.samplingInit({ temp: 0, top_k: 1 });
  return {
    reset: () => wllama.kvClear(),
    async read(tokens) {
      await wllama.decode(tokens, {});
      return (await wllama.samplingSample()).token;
    },
    describe: async () =>
      `llama.cpp in wllama, ${await describeDevice({ device: "cpu", threads: wllama.getNumThreads() })}`,
  };
}
