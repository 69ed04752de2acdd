// Times the token that fills a long cache. The cache is made up, since a prefill of that length would take minutes.

import * as ort from "onnxruntime-web";
import { repeat, timed } from "./language.mjs";
import { contexts } from "./polyfill.mjs";
import { likeliest } from "./probes.mjs";

const MODEL = "/model.onnx"; // where harness/models/generation.py serves it
const TOKEN = 1000n;

/** Resolves to the steps taken. The first is a warm-up, which leaves the cache on the device. */
export async function timeTokens({ provider, device }, length, patience) {
  const { session, cache, step } = await (provider === "webnn"
    ? onWebnn(device, length)
    : onProvider(provider, length));
  let filled;
  const warmUp = await timed(async () => {
    const { token, present } = await step(cache, length - 2);
    filled = present;
    return token;
  });
  const steps = await repeat(async () => (await step(filled, length - 1)).token, patience);
  await session.release();
  return [warmUp, ...steps];
}

/** A static session, whose two caches of the full length take turns. */
async function onWebnn(deviceType, length) {
  const context = contexts.at(-1);
  const session = await ort.InferenceSession.create(MODEL, {
    executionProviders: [{ name: "webnn", deviceType, context }],
    freeDimensionOverrides: {
      batch_size: 1,
      sequence_length: 1,
      past_sequence_length: length,
      total_sequence_length: length,
    },
    extra: { session: { disable_cpu_ep_fallback: "1" } },
  });
  const { type: dataType, dims, data } = madeUp(session, length);
  const create = async () => {
    const tensor = await context.createTensor({ dataType, shape: dims, writable: true });
    context.writeTensor(tensor, data);
    return ort.Tensor.fromMLTensor(tensor, { dataType, dims });
  };
  const createCache = () => Promise.all(pastsOf(session).map(create));
  const [cache, spare] = [await createCache(), await createCache()];
  async function step(past, position) {
    const present = past === cache ? spare : cache;
    const fetches = { logits: null, ...named(session, present, "present") };
    const { logits } = await session.run(feeds(session, past, position, length), fetches);
    return { token: likeliest(logits.data), present };
  }
  return { session, cache, step };
}

/** A session of open dimensions, whose cache grows. */
async function onProvider(provider, length) {
  const session = await ort.InferenceSession.create(MODEL, {
    executionProviders: [provider],
    preferredOutputLocation: provider === "webgpu" ? "gpu-buffer" : "cpu",
  });
  const { type, dims, data } = madeUp(session, length - 2);
  const cache = pastsOf(session).map(() => new ort.Tensor(type, data, dims));
  async function step(past, position) {
    const { logits, ...outputs } = await session.run(feeds(session, past, position, position + 1));
    const present = pastsOf(session).map(({ name }) => outputs[name.replace("past_key_values", "present")]);
    if (past !== cache) for (const tensor of present) tensor.dispose();
    return { token: likeliest(await logits.getData(true)), present };
  }
  return { session, cache, step };
}

/** One layer's keys or values. A position holds the same numbers, whatever the length. */
function madeUp(session, length) {
  const [{ type, shape }] = pastsOf(session);
  const [, heads, , size] = shape;
  const data = (type === "float16" ? Float16Array : Float32Array).from({ length: heads * length * size }, (_, index) =>
    Math.sin((index % (length * size)) ** 2),
  );
  return { type, dims: [1, heads, length, size], data };
}

function feeds(session, past, position, maskLength) {
  const row = (values) => new ort.Tensor("int64", values, [1, values.length]);
  return {
    input_ids: row([TOKEN]),
    position_ids: row([BigInt(position)]),
    attention_mask: row(new BigInt64Array(maskLength).fill(1n, 0, position + 1)),
    ...named(session, past, "past_key_values"),
  };
}

function named(session, tensors, prefix) {
  const names = pastsOf(session).map(({ name }) => name.replace("past_key_values", prefix));
  return Object.fromEntries(names.map((name, index) => [name, tensors[index]]));
}

function pastsOf(session) {
  return session.inputMetadata.filter(({ name }) => name.startsWith("past_key_values"));
}
