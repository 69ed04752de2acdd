// MiniLM on onnxruntime-web's WebNN provider: from a text to a unit vector.

import { modelFile, siteFile, siteUrl } from "../shared/files.js";
import { announce } from "../shared/status.js";

const MODEL = { name: "Xenova/all-MiniLM-L6-v2", revision: "751bff37182d3f1213fa05d7196b954e230abad9" };
const LENGTH = 64; // WebNN's shapes are fixed, so a text is padded to this many tokens, or taken in pieces.
const WIDTH = 384;

/** @param {MLContext} context */
export async function loadEncoder(context) {
  const ort = await loadRuntime();
  const tokenizer = await loadTokenizer();
  const model = await (await modelFile(MODEL, "onnx/model.onnx")).arrayBuffer();
  await announce("Compiling MiniLM");
  const session = await ort.InferenceSession.create(model, {
    executionProviders: [{ name: "webnn", context, deviceType: context.accelerated ? "gpu" : "cpu" }],
    freeDimensionOverrides: { batch_size: 1, sequence_length: LENGTH },
    // Fail, rather than quietly compute some nodes without WebNN.
    extra: { session: { disable_cpu_ep_fallback: "1" } },
  });

  /** @param {number[]} values */
  function padded(values) {
    const data = BigInt64Array.from({ length: LENGTH }, (_, index) => BigInt(values[index] ?? 0));
    return new ort.Tensor("int64", data, [1, LENGTH]);
  }

  /**
   * Returns the direction of the mean of the tokens' states.
   * @param {string} text
   */
  async function embed(text) {
    let sum = new Float32Array(WIDTH);
    for (const ids of pieces(tokenizer.encode(text).ids)) {
      const { last_hidden_state } = await session.run({
        input_ids: padded(ids),
        attention_mask: padded(ids.map(() => 1)),
        token_type_ids: padded([]),
      });
      const states = /** @type {Float32Array} */ (last_hidden_state?.data);
      for (const token of ids.keys()) sum = sum.map((total, at) => total + Number(states[token * WIDTH + at]));
    }
    const norm = Math.hypot(...sum);
    return sum.map((total) => total / norm);
  }

  return { embed, release: () => session.release() };
}

/**
 * Cuts a text's tokens to fit the graph, and gives each piece the start and end marks of the whole.
 * @param {number[]} ids
 */
function pieces(ids) {
  const words = ids.slice(1, -1);
  const count = Math.max(1, Math.ceil(words.length / (LENGTH - 2)));
  const size = Math.ceil(words.length / count);
  return Array.from({ length: count }, (_, index) =>
    ids.toSpliced(1, words.length, ...words.slice(index * size, (index + 1) * size)),
  );
}

async function loadRuntime() {
  const ort = await import("onnxruntime-web");
  ort.env.wasm.wasmPaths = siteUrl("vendor/");
  ort.env.wasm.numThreads = 1;
  // Left to itself it would fetch this too, but with no progress to show.
  ort.env.wasm.wasmBinary ??= await (await siteFile("vendor/ort-wasm-simd-threaded.asyncify.wasm")).arrayBuffer();
  return ort;
}

async function loadTokenizer() {
  const { Tokenizer } = await import("@huggingface/tokenizers");
  /** @param {string} name */
  const json = async (name) => (await modelFile(MODEL, name)).json();
  return new Tokenizer(await json("tokenizer.json"), await json("tokenizer_config.json"));
}
