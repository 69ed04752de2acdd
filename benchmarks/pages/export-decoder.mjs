// An export of a language model that keeps its cache as state, as a runtime for generation.mjs.

import { load } from "/export/index.mjs";
import { likeliest } from "./probes.mjs";

const row = (length, at) => ({
  data: BigInt64Array.from({ length }, (_, index) => BigInt(at(index))),
  shape: [1, length],
});

export async function open() {
  const graph = await load({ deviceType: "cpu" });
  let cached = 0;
  return {
    reset() {
      cached = 0;
      return graph.reset();
    },
    async read(tokens) {
      const { logits } = await graph.run({
        input_ids: row(tokens.length, (index) => tokens[index]),
        position_ids: row(tokens.length, (index) => cached + index),
        attention_mask: row(cached + tokens.length, () => 1),
      });
      cached += tokens.length;
      return likeliest(logits.data);
    },
    describe: () => `an export on the ${graph.backendInfo.backend} backend (${graph.backendInfo.adapter})`,
  };
}
