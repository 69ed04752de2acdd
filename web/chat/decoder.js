// Runs the network over a growing text, keeping its cache on the device.

import { showProgress } from "../shared/status.js";
import { announce, breathe } from "../shared/tasks.js";
import { buildGraph, cacheLayout, weightNames } from "./network.js";
import { upload } from "./quantization.js";

const CHUNK = 32;

/**
 * Uploads each weight once, for all the graphs.
 * @param {MLContext} context
 * @param {{config: import("./network.js").Config, file: import("../shared/safetensors.js").Weights}} model
 * @param {number} capacity
 * @param {AbortSignal} signal
 */
export async function loadCheckpoint(context, { config, file }, capacity, signal) {
  const names = weightNames(config);
  /** @type {Map<string, MLTensor[]>} */
  const weights = new Map();
  for (const name of names) {
    showProgress("Rounding the weights to 4 bits", weights.size / names.length);
    await breathe(signal);
    weights.set(name, await upload(context, file(`${name}.weight`)));
  }
  return { config, weights, capacity };
}

/**
 * Builds two graphs over the same weights: one reads a prompt in chunks, and one reads a single token.
 * @param {MLContext} context
 * @param {import("./network.js").Checkpoint} checkpoint
 * @param {AbortSignal} loading
 */
export async function createDecoder(context, checkpoint, loading) {
  /** @param {number} count */
  async function createReader(count) {
    await announce("Compiling SmolLM2", loading);
    const input = () => context.createTensor({ dataType: "int32", shape: [count], writable: true });
    const graph = await buildGraph(context, checkpoint, count);
    return { count, graph, inputs: { tokens: await input(), positions: await input() } };
  }

  /** @returns {Promise<MLNamedTensors>} */
  async function createCache() {
    const { names, descriptor } = cacheLayout(checkpoint);
    return Object.fromEntries(
      await Promise.all(names.map(async (name) => [name, await context.createTensor(descriptor)])),
    );
  }

  const [single, chunked] = [await createReader(1), await createReader(CHUNK)];
  let [cache, spare] = [await createCache(), await createCache()];
  const shape = [1, checkpoint.config.vocab_size];
  const logits = await context.createTensor({ dataType: "float32", shape, readable: true });
  /** @type {number[]} */
  let cached = [];

  /**
   * Reads a chunk of the tokens, and resolves to the scores of what follows it.
   * @param {number[]} tokens
   * @param {number} start
   */
  async function read(tokens, start) {
    const last = tokens.length - 1;
    const { count, graph, inputs } = start === last ? single : chunked;
    // A short chunk repeats its last token at the same position, which writes the same row of the cache again.
    const positions = Int32Array.from({ length: count }, (_, offset) => Math.min(start + offset, last));
    context.writeTensor(inputs.positions, positions);
    context.writeTensor(
      inputs.tokens,
      positions.map((position) => Number(tokens[position])),
    );
    context.dispatch(graph, { ...inputs, ...cache }, { logits, ...spare });
    [cache, spare] = [spare, cache]; // A tensor cannot be both an input and an output, so two sets take turns.
    cached = tokens.slice(0, start + count);
    return new Float32Array(await context.readTensor(logits));
  }

  /**
   * Scores each token that might follow `tokens`. Only those that the cache lacks are read.
   * @param {number[]} tokens
   * @param {AbortSignal} signal
   */
  return async function predict(tokens, signal) {
    let start = 0;
    while (start < tokens.length - 1 && tokens[start] === cached[start]) start++;
    for (; ; start += CHUNK) {
      await breathe(signal);
      const scores = await read(tokens, start);
      if (start + CHUNK >= tokens.length) return scores;
      showProgress("Reading", (start + CHUNK) / tokens.length);
    }
  };
}
