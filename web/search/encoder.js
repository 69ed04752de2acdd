// MiniLM on onnxruntime-web's WebNN provider: from a text to a unit vector.

import { importLibrary, loadLibrary, readJson, siteFile } from "../shared/files.js";
import { modelFile } from "../shared/models.js";
import { announce, breathe } from "../shared/tasks.js";
import { isReadable } from "./language.js";

const MODEL = "Xenova/all-MiniLM-L6-v2";
const LENGTH = 64; // WebNN's shapes are fixed, so a text is padded to this many tokens, or taken in pieces.
const WIDTH = 384;

/** @type {typeof import("onnxruntime-web") | undefined} */
let runtime;

/**
 * @param {MLContext} context
 * @param {AbortSignal} loading
 */
export async function loadEncoder(context, loading) {
  runtime ??= await loadRuntime(loading);
  const ort = runtime;
  const tokenizer = await loadTokenizer(loading);
  const model = await (await modelFile(MODEL, "onnx/model.onnx", loading)).arrayBuffer();
  await announce("Compiling MiniLM", loading);
  const session = await watched(
    ort.InferenceSession.create(model, {
      executionProviders: [{ name: "webnn", context, deviceType: context.accelerated ? "gpu" : "cpu" }],
      freeDimensionOverrides: { batch_size: 1, sequence_length: LENGTH },
      // Fail, rather than quietly compute some nodes without WebNN.
      extra: { session: { disable_cpu_ep_fallback: "1" } },
    }),
  );

  /** @param {number[]} values */
  function padded(values) {
    const data = BigInt64Array.from({ length: LENGTH }, (_, index) => BigInt(values[index] ?? 0));
    return new ort.Tensor("int64", data, [1, LENGTH]);
  }

  /**
   * Returns the direction of the mean of the tokens' states.
   * @param {string} text
   * @param {AbortSignal} signal
   */
  async function embed(text, signal) {
    let sum = new Float32Array(WIDTH);
    for (const ids of pieces(tokenizer.encode(text).ids)) {
      await breathe(signal);
      const { last_hidden_state } = await watched(
        session.run({
          input_ids: padded(ids),
          attention_mask: padded(ids.map(() => 1)),
          token_type_ids: padded([]),
        }),
      );
      const states = /** @type {Float32Array} */ (last_hidden_state?.data);
      for (const token of ids.keys()) sum = sum.map((total, at) => total + Number(states[token * WIDTH + at]));
    }
    const norm = Math.hypot(...sum);
    return sum.map((total) => total / norm);
  }

  /** @param {string} text */
  const canRead = (text) => isReadable(text, tokenizer.encode(text).tokens.slice(1, -1));

  return { embed, canRead, release: () => session.release() };
}

/**
 * When a WebNN call fails inside onnxruntime-web, its own promise never settles: the only sign is an unhandled
 * rejection. After any failure, that copy of the library is no longer to be trusted.
 * @template T
 * @param {Promise<T>} call
 * @returns {Promise<T>}
 */
async function watched(call) {
  const ended = new AbortController();
  try {
    return await new Promise((resolve, reject) => {
      addEventListener("unhandledrejection", ({ reason }) => reject(reason), { signal: ended.signal });
      call.then(resolve, reject);
    });
  } catch (error) {
    runtime = undefined;
    throw error;
  } finally {
    ended.abort();
  }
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

/** @param {AbortSignal} signal */
async function loadRuntime(signal) {
  /** @type {typeof import("onnxruntime-web")} */
  const ort = await importLibrary("ort.webgpu.min.mjs", signal);
  ort.env.wasm.numThreads = 1;
  // Left to itself it would fetch these too, but with no progress to show and no second try.
  const engine = "ort-wasm-simd-threaded.asyncify";
  ort.env.wasm.wasmPaths = { mjs: (await loadLibrary(`${engine}.mjs`, signal)).url };
  ort.env.wasm.wasmBinary = await siteFile(`vendor/${engine}.wasm`, signal, async (file) => {
    const binary = await file.arrayBuffer();
    if (!WebAssembly.validate(binary)) throw new Error("it is not valid WebAssembly");
    return binary;
  });
  return ort;
}

/** @param {AbortSignal} signal */
async function loadTokenizer(signal) {
  /** @type {typeof import("@huggingface/tokenizers")} */
  const { Tokenizer } = await importLibrary("tokenizers.min.mjs", signal);
  /** @param {string} name */
  const json = async (name) => readJson(await modelFile(MODEL, name, signal));
  return new Tokenizer(await json("tokenizer.json"), await json("tokenizer_config.json"));
}
