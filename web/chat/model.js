// SmolLM2: its files, and the ChatML format in which it reads a conversation.

import { importLibrary, readJson } from "../shared/files.js";
import { modelFile } from "../shared/models.js";
import { readSafetensors } from "../shared/safetensors.js";
import { createDecoder, loadCheckpoint } from "./decoder.js";

/** @typedef {{role: "system" | "user" | "assistant", tokens: number[]}} Turn */

const MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct";
const SYSTEM = "You are a helpful AI assistant named SmolLM, trained by Hugging Face";

/**
 * @param {MLContext} context
 * @param {number} capacity of the context window, in tokens
 * @param {AbortSignal} signal
 */
export async function loadModel(context, capacity, signal) {
  const format = await loadFormat(signal);
  const config = await readJson(await modelFile(MODEL, "config.json", signal));
  const file = readSafetensors(await (await modelFile(MODEL, "model.safetensors", signal)).arrayBuffer());
  const checkpoint = await loadCheckpoint(context, { config, file }, capacity, signal);
  return { ...format, capacity, predict: await createDecoder(context, checkpoint, signal) };
}

/** @param {AbortSignal} signal */
async function loadFormat(signal) {
  /** @type {typeof import("@huggingface/tokenizers")} */
  const { Tokenizer } = await importLibrary("tokenizers.min.mjs", signal);
  const description = await readJson(await modelFile(MODEL, "tokenizer.json", signal));
  // Without its added tokens, the tokenizer reads a mark that the visitor types as plain text.
  const tokenizer = new Tokenizer({ ...description, added_tokens: [] }, { clean_up_tokenization_spaces: false });
  /** @type {{"<|im_start|>": number, "<|im_end|>": number}} */
  const { "<|im_start|>": start, "<|im_end|>": end } = description.model.vocab;
  /** @param {string} text */
  const encode = (text) => tokenizer.encode(text).ids;

  return {
    end,
    encode,
    /** @param {number[]} tokens */
    decode: (tokens) => tokenizer.decode(tokens),
    /** @param {Turn[]} turns of which the last is left open */
    prompt: (turns) =>
      [{ role: "system", tokens: encode(SYSTEM) }, ...turns].flatMap(({ role, tokens }, index) => [
        ...(index ? [end, ...encode("\n")] : []),
        ...[start, ...encode(`${role}\n`), ...tokens],
      ]),
  };
}
