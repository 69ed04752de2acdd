// Chat: takes the visitor's messages, and writes each reply a token at a time.

import { Demo } from "../shared/demo.js";
import { find, keepInAddress, reveal } from "../shared/dom.js";
import { keep, keepField } from "../shared/kept.js";
import { Problem } from "../shared/problem.js";
import { showProgress } from "../shared/status.js";
import { exchanges, scrollToEnd, showConversation } from "./conversation.js";
import { loadModel } from "./model.js";

/**
 * @typedef {Awaited<ReturnType<typeof loadModel>>} Model
 * @typedef {import("./conversation.js").Exchange} Exchange
 */

const PENALTY = 0.4;

const form = find("#say", HTMLFormElement);
const field = find("#message", HTMLTextAreaElement);
const windowMenu = find("#window", HTMLSelectElement);
const largestWindow = Math.max(...Array.from(windowMenu.options, ({ value }) => Number(value)));
const demo = new Demo({ load: (context, signal) => loadModel(context, Number(windowMenu.value), signal) });

/**
 * Writes the rest of the last reply, so that it goes on after Stop, on another backend or in a larger window.
 * @param {Model} model
 * @param {AbortSignal} signal
 */
async function answer(model, signal) {
  const exchange = exchanges.at(-1);
  const tokens = promptFor(model, exchanges);
  const countToken = rateCounter();
  showProgress("Reading");
  showUse(tokens.length, model.capacity);
  while (exchange && !exchange.finished) {
    if (tokens.length > model.capacity) throw noRoom(model, exchange, tokens.length);
    const token = choose(await model.predict(tokens, signal), exchange.reply);
    signal.throwIfAborted();
    exchange.finished = token === model.end;
    if (!exchange.finished) {
      tokens.push(token);
      exchange.reply.push(token);
      exchange.text = model.decode(exchange.reply).replace(/\uFFFD$/, ""); // A character may take several tokens.
      countToken();
    }
    showConversation();
    showUse(tokens.length, model.capacity);
  }
  return "Ready";
}

/** @param {Model} model */
async function wait(model) {
  showUse(promptFor(model, exchanges).length, model.capacity);
  return "Ready";
}

/** @type {(model: Model, said: Exchange[]) => number[]} */
function promptFor(model, said) {
  return model.prompt(
    said.flatMap(({ question, reply }) => [
      { role: "user", tokens: model.encode(question) },
      { role: "assistant", tokens: reply },
    ]),
  );
}

/**
 * Says what would make room for the last reply. A message that nothing would is handed back.
 * @param {Model} model
 * @param {Exchange} exchange
 * @param {number} used
 */
function noRoom(model, exchange, used) {
  const alone = promptFor(model, [{ ...exchange, reply: [] }]).length;
  if (alone > largestWindow) {
    handBack(exchanges.splice(-1));
    showUse(promptFor(model, exchanges).length, model.capacity);
    const sizes = `It takes ${alone} tokens, and the largest window holds ${largestWindow}`;
    return new Problem(`That message is too long. ${sizes}. Shorten it, and send it again.`, { retry: false });
  }
  const fitsAlone = alone <= model.capacity;
  let advice = fitsAlone ? "Start a new chat, or choose a larger window to go on." : "Choose a larger window to go on.";
  if (used > largestWindow) advice = fitsAlone ? "Start a new chat." : "Start a new chat, in a larger window.";
  return new Problem(`The context window of ${model.capacity} tokens is full. ${advice}`, { retry: false });
}

/** @param {Exchange[]} removed of which the messages with no reply go back into the field, before what it has */
function handBack(removed) {
  const unanswered = removed.filter(({ reply }) => !reply.length).map(({ question }) => question);
  setMessage([...unanswered, field.value].filter(Boolean).join("\n"));
  showConversation();
}

/** @param {string} text */
function setMessage(text) {
  field.value = text;
  keep(field.id, text);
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

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const question = field.value.trim();
  if (!question) return;
  exchanges.push({ question, reply: [], text: "", finished: false });
  setMessage("");
  showConversation();
  scrollToEnd();
  reveal(form);
  demo.run(answer);
});
field.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  form.requestSubmit();
});
find("#new", HTMLElement).addEventListener("click", () => {
  handBack(exchanges.splice(0));
  demo.run(answer);
});
keepField(field);
keepInAddress(windowMenu);
windowMenu.addEventListener("change", () => {
  demo.reload();
  demo.run(answer);
});
if (exchanges.length) showConversation();
demo.run(exchanges.at(-1)?.reply.length ? wait : answer); // A reply that was cut short stays so.
