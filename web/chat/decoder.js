// Runs the network over a growing text, keeping its cache on the device.

import { showProgress } from "../shared/status.js";
import { announce, breathe } from "../shared/tasks.js";
import { buildGraph, cacheLayout, weightNames } from "./network.js";
import { upload } from "./quantization.js";

const CHUNK = 32; // tokens read at once, so that Stop is soon heard
const FEW = 8; // Fewer are read one by one: so small a chunk would be compiled for afresh.

/**
 * Uploads each weight as a constant tensor.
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
 * Builds one graph, which reads both a prompt and each token of the reply.
 * @param {MLContext} context
 * @param {import("./network.js").Checkpoint} checkpoint
 * @param {AbortSignal} loading
 */
export async function createDecoder(context, checkpoint, loading) {
  /** @returns {Promise<MLNamedTensors>} */
  async function createCache() {
    const { names, descriptor } = cacheLayout(checkpoint);
    return Object.fromEntries(
      await Promise.all(names.map(async (name) => [name, await context.createTensor(descriptor)])),
    );
  }

  await announce("Compiling SmolLM2", loading);
  const graph = await buildGraph(context, checkpoint);
  let [cache, spare] = [await createCache(), await createCache()];
  const shape = [1, checkpoint.config.vocab_size];
  const logits = await context.createTensor({ dataType: "float32", shape, readable: true });
  /** @type {number[]} */
  let cached = [];
  /** @type {Record<number, Record<"tokens" | "positions", MLTensor>>} */
  const inputsByCount = {};

  /** @type {(tokens: number[], start: number) => Promise<Float32Array>} resolves to the scores of what follows */
  async function read(tokens, start) {
    const count = tokens.length - start;
    const input = () => context.createTensor({ dataType: "int32", shape: [count], writable: true });
    inputsByCount[count] ??= { tokens: await input(), positions: await input() };
    const inputs = inputsByCount[count];
    context.writeTensor(inputs.tokens, Int32Array.from(tokens.slice(start)));
    context.writeTensor(
      inputs.positions,
      Int32Array.from({ length: count }, (_, offset) => start + offset),
    );
    context.dispatch(graph, { ...inputs, ...cache }, { logits, ...spare });
    [cache, spare] = [spare, cache]; // A tensor cannot be both an input and an output, so two sets take turns.
    cached = tokens;
    return new Float32Array(await context.readTensor(logits));
  }

  // A size is compiled for when it is first run, so that is done now rather than in the middle of a reply.
  for (const count of [1, CHUNK]) await read(Array(count).fill(0), 0);

  /**
   * Scores each token that might follow `tokens`. Only those that the cache lacks are read.
   * @param {number[]} tokens
   * @param {AbortSignal} signal
   */
  return async function predict(tokens, signal) {
    let start = 0;
    while (start < tokens.length - 1 && tokens[start] === cached[start]) start++;
    while (true) {
      await breathe(signal);
      const rest = tokens.length - start;
      const end = start + (rest < FEW ? 1 : Math.min(rest, CHUNK));
      const scores = await read(tokens.slice(0, end), start);
      if (end === tokens.length) return scores;
      showProgress("Reading", end / tokens.length);
      start = end;
    }
  };
}
