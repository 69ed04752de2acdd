// A folder from `webnn-py export`, as a runtime for trial.mjs.

import { load } from "/export/index.mjs";
import { mapValues } from "/harness/page.mjs";

let graph;

export async function open({ device }) {
  graph = await load({ deviceType: device });
  return async (inputs) => {
    const arrays = await graph.run(mapValues(inputs, ({ data }) => data));
    const outputs = Object.entries(graph.outputs);
    return Object.fromEntries(
      outputs.map(([name, { dataType, shape }]) => [name, { type: dataType, dims: shape, data: arrays[name] }]),
    );
  };
}

export function describe({ device }) {
  const { backend, adapter, reason } = graph.backendInfo;
  if (device === "gpu" && backend !== "wgsl") throw new Error(reason);
  return `an export on the ${backend} backend (${adapter})`;
}
