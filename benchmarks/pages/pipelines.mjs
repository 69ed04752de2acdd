// Times a plain pipeline of transformers.js, on whichever runtime the page's import map names. See pipelines.py.

const SENTENCES = ["The cat sat.", "A pipeline brings its own tokenizer, its features and its decoding.", "Why not?"];
const QUESTION = [{ role: "user", content: "Count from one to twenty." }];

/** Five seconds of a rising tone. A fixed number of tokens is decoded, whatever is heard. */
const sound = () => Float32Array.from({ length: 80_000 }, (_, at) => Math.sin((at * at) / 4e5) / 4);

const USES = {
  "feature-extraction": async (embed) => [...(await embed(SENTENCES, { pooling: "mean", normalize: true })).data],
  "automatic-speech-recognition": async (hear) =>
    (await hear(sound(), { min_new_tokens: 16, max_new_tokens: 16 })).text,
  "text-generation": async (generate) =>
    (await generate(QUESTION, { min_new_tokens: 16, max_new_tokens: 16 }))[0].generated_text.at(-1).content,
};

let use;

/** Resolves to the milliseconds from an empty page to the first result, and to that result. */
export async function first(task, dtype) {
  const start = performance.now();
  const { env, pipeline } = await import("@huggingface/transformers");
  Object.assign(env, { allowRemoteModels: false, allowLocalModels: true, localModelPath: "/" });
  env.backends.onnx.wasm.wasmPaths = "/library/node_modules/onnxruntime-web/dist/";
  const made = await pipeline(task, "model", { dtype, device: "wasm" });
  use = () => USES[task](made);
  const result = await use();
  return [performance.now() - start, result];
}

export async function again() {
  const start = performance.now();
  await use();
  return performance.now() - start;
}
