// Times one runtime on a language model. See generation.py.
//
// A runtime is a module whose `open(job)` resolves to an object with `describe()`, `reset()`, which empties the cache,
// and `read(tokens)`, which adds to it and resolves to the likeliest next token.

import { timed } from "./language.mjs";

let model;

/** Resolves to the milliseconds until the model has read one token, since a runtime may put off work until then. */
export async function load(script, job) {
  const { milliseconds } = await timed(async () => {
    model = await (await import(script)).open(job);
    return model.read([0]);
  });
  return milliseconds;
}

/** Resolves to each token of the answer, with its time. The first one's is the prefill. */
export async function answer(prompt, length) {
  await model.reset();
  const steps = [await timed(() => model.read(prompt))];
  while (steps.length < length) steps.push(await timed(() => model.read([steps.at(-1).token])));
  return steps;
}

export function describe() {
  return model.describe();
}
