// Chat: keeps the conversation, and writes each reply a token at a time.

import { Demo } from "../shared/demo.js";
import { element, find, keepInAddress, reveal } from "../shared/dom.js";
import { Problem } from "../shared/problem.js";
import { showProgress } from "../shared/status.js";
import { loadModel } from "./model.js";

/**
 * @typedef {Awaited<ReturnType<typeof loadModel>>} Model
 * @typedef {{question: string, reply: number[], view: HTMLElement, finished: boolean}} Exchange
 */

const PENALTY = 0.4;

const form = find("#say", HTMLFormElement);
const field = find("#message", HTMLTextAreaElement);
const list = find("#turns", HTMLOListElement);
const windowMenu = find("#window", HTMLSelectElement);
const demo = new Demo({ load: (context, signal) => loadModel(context, Number(windowMenu.value), signal) });

/** @type {Exchange[]} */
let exchanges = [];

/**
 * Writes the rest of the last reply, so that it goes on after Stop, on another backend or in a larger window.
 * @param {Model} model
 * @param {AbortSignal} signal
 */
async function answer(model, signal) {
  const exchange = exchanges.at(-1);
  const tokens = model.prompt(
    exchanges.flatMap(({ question, reply }) => [
      { role: "user", tokens: model.encode(question) },
      { role: "assistant", tokens: reply },
    ]),
  );
  const countToken = rateCounter();
  showProgress("Reading");
  showUse(tokens.length, model.capacity);
  while (exchange && !exchange.finished) {
    if (tokens.length > model.capacity) {
      const advice = "Start a new chat, or choose a larger window to go on.";
      throw new Problem(`The context window of ${model.capacity} tokens is full. ${advice}`, { retry: false });
    }
    const token = choose(await model.predict(tokens, signal), exchange.reply);
    signal.throwIfAborted();
    exchange.finished = token === model.end;
    if (exchange.finished) break;
    tokens.push(token);
    exchange.reply.push(token);
    showReply(exchange.view, model.decode(exchange.reply));
    showUse(tokens.length, model.capacity);
    countToken();
  }
  return "Ready";
}

/**
 * Takes the likeliest token, less a penalty for each use in the reply: so small a model otherwise falls into loops.
 * @param {Float32Array} scores
 * @param {number[]} reply
 */
function choose(scores, reply) {
  for (const token of reply) scores[token] = Number(scores[token]) - PENALTY;
  return scores.indexOf(scores.reduce((a, b) => Math.max(a, b)));
}

/** Returns a function to call at each token. The rate runs from the first, so it leaves out reading the prompt. */
function rateCounter() {
  let start = 0;
  let count = 0;
  return () => {
    if (count) find("#rate", HTMLElement).textContent = ((1000 * count) / (performance.now() - start)).toFixed(1);
    else start = performance.now();
    count += 1;
    showProgress("Writing");
  };
}

/** @type {(used: number, capacity: number) => void} */
function showUse(used, capacity) {
  find("#used", HTMLElement).textContent = `${Math.min(used, capacity)} of ${capacity} tokens used`;
}

/** @type {(view: HTMLElement, text: string) => void} */
function showReply(view, text) {
  const following = list.scrollHeight - list.scrollTop - list.clientHeight < 8;
  view.textContent = text.replace(/\uFFFD$/, ""); // A character may take several tokens.
  if (following) list.scrollTop = list.scrollHeight;
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const question = field.value.trim();
  if (!question) return;
  const view = element("li", { className: "assistant" });
  exchanges.push({ question, reply: [], view, finished: false });
  list.append(element("li", { className: "user" }, question), view);
  list.scrollTop = list.scrollHeight;
  field.value = "";
  reveal(form);
  demo.run(answer);
});
field.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  form.requestSubmit();
});
find("#new", HTMLElement).addEventListener("click", () => {
  // A question that got no reply, perhaps for want of room, is handed back.
  const last = exchanges.at(-1);
  if (last && !last.reply.length) field.value ||= last.question;
  exchanges = [];
  list.replaceChildren();
  demo.run(answer);
});
keepInAddress(windowMenu);
windowMenu.addEventListener("change", () => demo.reload());
demo.run(answer);
