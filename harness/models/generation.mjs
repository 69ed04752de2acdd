// Greedy generation with one session of open dimensions, on a provider of onnxruntime-web's own. See generation.py.

import * as ort from "onnxruntime-web";

const END_OF_TURN = 2;

const row = (length, at) => {
  const values = BigInt64Array.from({ length }, (_, index) => BigInt(at(index)));
  return new ort.Tensor("int64", values, [1, length]);
};

/** Resolves to an object like the module that the language-model recipe of docs/clients.md is. */
export async function open(url, provider) {
  const session = await ort.InferenceSession.create(url, {
    executionProviders: [provider],
    preferredOutputLocation: provider === "webgpu" ? "gpu-buffer" : "cpu",
  });
  const pasts = session.inputMetadata.filter(({ name }) => name.startsWith("past_key_values"));

  async function* generate(prompt) {
    let cache = pasts.map(({ type, shape: [, heads, , size] }) => new ort.Tensor(type, [], [1, heads, 0, size]));
    for (let tokens = prompt, start = 0; ; ) {
      const { logits, ...presents } = await session.run({
        input_ids: row(tokens.length, (index) => tokens[index]),
        position_ids: row(tokens.length, (index) => start + index),
        attention_mask: row(start + tokens.length, () => 1),
        ...Object.fromEntries(pasts.map(({ name }, index) => [name, cache[index]])),
      });
      for (const tensor of cache) tensor.dispose();
      cache = pasts.map(({ name }) => presents[name.replace("past_key_values", "present")]);
      start += tokens.length;

      const vocabulary = logits.dims[2];
      const scores = (await logits.getData(true)).subarray(-vocabulary);
      const token = scores.reduce((best, score, index) => (score > scores[best] ? index : best), 0);
      if (token === END_OF_TURN) return;
      yield token;
      tokens = [token];
    }
  }
  return { generate };
}
