// Semantic search: ranks passages by the cosine between their vectors and the query's.

import { Demo } from "../shared/demo.js";
import { find, reveal } from "../shared/dom.js";
import { keepField } from "../shared/kept.js";
import { Problem } from "../shared/problem.js";
import { showRanking } from "../shared/ranking.js";
import { showProgress } from "../shared/status.js";
import { outdate } from "../shared/tasks.js";
import { loadEncoder } from "./encoder.js";

const SHOWN = 10;
const CHANGED = { outdated: "The text has changed: press Search" };

const form = find("#search", HTMLFormElement);
const queryField = find("#query", HTMLInputElement);
const passagesField = find("#passages", HTMLTextAreaElement);
const ranking = find("#ranking", HTMLOListElement);
const warning = find("#warning", HTMLElement);
const count = find("#count", HTMLElement);
const demo = new Demo({ load, unload: (encoder) => encoder.release() });

/**
 * @param {MLContext} context
 * @param {AbortSignal} loading
 */
async function load(context, loading) {
  const encoder = await loadEncoder(context, loading);
  /** @type {Map<string, Float32Array>} */
  const known = new Map();
  /** @type {(text: string, signal: AbortSignal) => Promise<Float32Array>} */
  async function vectorOf(text, signal) {
    const vector = known.get(text) ?? (await encoder.embed(text, signal));
    known.set(text, vector);
    return vector;
  }
  return { ...encoder, vectorOf };
}

function readForm() {
  const lines = passagesField.value.split("\n").map((line) => line.trim());
  return { query: queryField.value.trim(), passages: [...new Set(lines.filter(Boolean))] };
}

function clearResults() {
  for (const emptied of [ranking, warning, count]) emptied.replaceChildren();
}

/** @param {{asked: boolean}} options */
function search({ asked }) {
  demo.run(async ({ vectorOf, canRead }, signal) => {
    clearResults();
    const text = readForm(); // Only now, since a retry or another backend repeats this task.
    const { query, passages } = text;
    if (!query) throw new Problem("Type something to look for.", { retry: false });
    if (!passages.length) throw new Problem("Give some text to search, a passage on each line.", { retry: false });

    const start = performance.now();
    const wanted = await vectorOf(query, signal);
    const entries = [];
    for (const [index, name] of passages.entries()) {
      showProgress("Reading the passages", index / passages.length, `${index + 1} of ${passages.length}`);
      const score = (await vectorOf(name, signal)).reduce((sum, value, at) => sum + value * Number(wanted[at]), 0);
      entries.push({ name, score });
    }
    if (JSON.stringify(readForm()) !== JSON.stringify(text)) return CHANGED;
    showRanking(ranking, entries, { count: SHOWN, format: (score) => score.toFixed(2) });
    if (passages.length > SHOWN) count.textContent = `The closest ${SHOWN} of ${passages.length} passages.`;
    warnOf([query, ...passages].filter((each) => !canRead(each)));
    if (asked) reveal(ranking.parentElement ?? ranking);
    return `Searched in ${Math.round(performance.now() - start)} ms`;
  });
}

/** @param {string[]} unreadable */
function warnOf([first, ...others]) {
  if (!first) return;
  const quoted = `“${[...first].slice(0, 40).join("")}”${others.length ? ` and ${others.length} more` : ""}`;
  warning.textContent = `This model reads only English, and ${quoted} may be something else. Scores for such text mean nothing.`;
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  search({ asked: true });
});
form.addEventListener("input", () => {
  clearResults();
  count.textContent = "Press Search to rank this text.";
  outdate(CHANGED);
});
for (const field of [queryField, passagesField]) keepField(field);
// After Back, the browser refills the form only once this script has run.
addEventListener("pageshow", () => search({ asked: false }));
