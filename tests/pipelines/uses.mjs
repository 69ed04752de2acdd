// What applications do with transformers.js. Each use resolves to plain data, which two runtimes should agree on.

import * as library from "@huggingface/transformers";

const { DynamicCache, env, pipeline, RawImage, Tensor, TextStreamer } = library;

Object.assign(env, { allowRemoteModels: false, allowLocalModels: true });

const TEXTS = ["Short.", "A rather longer text.", "In between."];
const wave = (length) => Float32Array.from({ length }, (_, at) => Math.sin((at * at) / 9e4 + 1));
const tensor = (...dims) =>
  new Tensor(
    "float32",
    wave(dims.reduce((a, b) => a * b) * 97).filter((_, at) => at % 97 === 0),
    dims,
  );

export function configure(path, wasmPaths) {
  env.localModelPath = path;
  if (wasmPaths) env.backends.onnx.wasm.wasmPaths = wasmPaths;
}

export async function using(task, model, options, use) {
  const made = await pipeline(task, model, options);
  try {
    return await use(made);
  } finally {
    await made.dispose();
  }
}

export const embedding = (options) =>
  using("feature-extraction", "bert", options, async (embed) => [
    (await embed(TEXTS, { pooling: "mean" })).tolist(),
    (await embed("One.")).tolist(),
  ]);

export const texts = (options) => using("text-classification", "bert", options, (classify) => classify(TEXTS));

export function images(options) {
  const image = (side) =>
    new RawImage(new Uint8ClampedArray(wave(side * side * 3).map((x) => 99 * x + 99)), side, side, 3);
  return using("image-classification", "vit", options, (classify) => classify([image(20), image(31)]));
}

export const speech = (options) =>
  using("automatic-speech-recognition", "whisper", options, async (hear) => [
    await hear(wave(9000), { max_new_tokens: 8 }),
    await hear(wave(700), { max_new_tokens: 8 }),
  ]);

export const generation = (options) =>
  using("text-generation", "llama", options, async (generate) => {
    const pieces = [];
    const streamer = new TextStreamer(generate.tokenizer, { callback_function: (piece) => pieces.push(piece) });
    library.random.seed(1);
    return [await generate("Once upon", { max_new_tokens: 12, do_sample: true, top_k: 5, streamer }), pieces];
  });

/** Conversations that take turns, that go on from their caches, and that branch from one. */
export const conversations = (options) =>
  using("text-generation", "llama", options, async ({ model, tokenizer }) => {
    const said = [];
    const say = async (text, past_key_values) => {
      const settings = { max_new_tokens: 4, return_dict_in_generate: true, past_key_values };
      const result = await model.generate({ ...tokenizer(text), ...settings });
      said.push(tokenizer.decode(result.sequences[0]));
      return [said.at(-1), result.past_key_values];
    };
    const [[first, ofFirst], [second, ofSecond]] = await Promise.all([say("Good day"), say("Why not")]);
    said.sort();
    const branch = () => new DynamicCache({ ...ofFirst });
    const [left, ofLeft] = await say(`${first} and left`, branch());
    await say(`${second} then`, ofSecond);
    const [, ofRight] = await say(`${first}, or right`, branch());
    await ofRight.dispose();
    await say(`${left} again`, ofLeft);
    await say(`${first} at last`, branch());
    const { logits } = await model({
      ...tokenizer("z"),
      attention_mask: library.ones([1, 12]),
      past_key_values: branch(),
    });
    return [said, logits.tolist()];
  });

export async function helpers() {
  const { interpolate_4d, matmul, rfft, slice, topk } = library;
  const along = (axis) => new Tensor("int64", [axis], []);
  const results = [
    await matmul(tensor(2, 1, 3, 4), tensor(5, 4, 2)),
    await matmul(tensor(4), tensor(2, 4, 3)),
    await matmul(tensor(3, 4), tensor(4)),
    ...(await topk(tensor(2, 300), 7)),
    ...(await topk(new Tensor("float32", [1, -Infinity, 3, 1, 3, -Infinity], [6]))),
    await slice(tensor(4, 5, 6), [1, -1], [99, -99], [0, -1], [2, -2]),
    await rfft(tensor(2, 30), along(1)),
    await rfft(tensor(7, 3), along(0)),
  ];
  for (const mode of ["nearest", "bilinear", "bicubic"]) {
    for (const size of [
      [15, 4],
      [3, 1],
      [9, 14],
    ])
      results.push(await interpolate_4d(tensor(1, 2, 6, 10), { size, mode }));
  }
  return results.map(({ dims, data }) => [dims, Array.from(data, Number)]);
}
