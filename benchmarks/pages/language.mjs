// Times a language model that harness/models/generation.py has opened. See language.py.

import { builds, contexts } from "./polyfill.mjs";

/** Resolves to the token that `step` resolves to, and the time that it took. */
export async function timed(step) {
  const start = performance.now();
  const token = await step();
  return { token, milliseconds: performance.now() - start };
}

/** Takes a step for each round, but no more after a slow one or the one that ends the answer. */
export async function repeat(step, { rounds, slow }) {
  const steps = [];
  do steps.push(await timed(step));
  while (steps.length < rounds && steps.at(-1).milliseconds <= slow && steps.at(-1).token !== undefined);
  return steps;
}

export async function timeAnswer(opened, prompt, patience) {
  let answer;
  const next = async () => (await answer.next()).value;
  const prefills = await repeat(() => {
    answer = opened.generate(prompt);
    return next();
  }, patience);
  const second = await next(); // The first step of decoding may still compile.
  if (second === undefined) throw new Error("the answer is too short to time");
  const decoded = await repeat(next, patience);
  return {
    answer: [prefills.at(-1).token, second, ...decoded.flatMap(({ token }) => token ?? [])],
    prefills: prefills.map(({ milliseconds }) => milliseconds),
    tokens: decoded.map(({ milliseconds }) => milliseconds),
  };
}

/** What the polyfill holds for both sessions, and the steps of the later one, which decodes. */
export function countHoldings() {
  const { constants, pooled } = contexts.at(-1).memoryUsage();
  const steps = builds.at(-1).graph.inspect().length;
  return { "constants held": constants / 1e6, "scratch held": pooled / 1e6, steps };
}
