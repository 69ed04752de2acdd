// An export of MiniLM, with ranges or without. See ranges.py.

import { load } from "/export/index.mjs";

let graph;

export async function open() {
  const start = performance.now();
  graph = await load({ deviceType: "cpu" });
  return performance.now() - start;
}

/** Resolves to the milliseconds of one run, and the last token's vector. */
export async function encode(shape) {
  const ranged = "sequence_length" in graph.dimensions;
  const tensor = (at) => {
    const data = BigInt64Array.from({ length: shape[0] * shape[1] }, (_, index) => BigInt(at(index)));
    return ranged ? { data, shape } : data;
  };
  const inputs = {
    input_ids: tensor((index) => 1000 + index),
    attention_mask: tensor(() => 1),
    token_type_ids: tensor(() => 0),
  };
  const start = performance.now();
  const { last_hidden_state: states } = await graph.run(inputs);
  const milliseconds = performance.now() - start;
  return [milliseconds, [...(ranged ? states.data : states).subarray(-384)]];
}
