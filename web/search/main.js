// Semantic search: ranks passages by the cosine between their vectors and the query's.

import { Demo } from "../shared/demo.js";
import { find } from "../shared/dom.js";
import { showRanking } from "../shared/ranking.js";
import { showFailure, showProgress } from "../shared/status.js";
import { loadEncoder } from "./encoder.js";

const ranking = find("#ranking", HTMLOListElement);
const demo = new Demo({ load, unload: (encoder) => encoder.release() });

/** @param {MLContext} context */
async function load(context) {
  const { embed, release } = await loadEncoder(context);
  /** @type {Map<string, Float32Array>} */
  const known = new Map();
  /** @param {string} text */
  async function vectorOf(text) {
    const vector = known.get(text) ?? (await embed(text));
    known.set(text, vector);
    return vector;
  }
  return { vectorOf, release };
}

function search() {
  const query = find("#query", HTMLInputElement).value.trim();
  const lines = find("#passages", HTMLTextAreaElement).value.split("\n");
  const passages = [...new Set(lines.map((line) => line.trim()).filter(Boolean))];
  if (!query) return showFailure("Type something to look for.");
  if (!passages.length) return showFailure("Give some text to search, a passage on each line.");

  demo.run(async ({ vectorOf }) => {
    const start = performance.now();
    const wanted = await vectorOf(query);
    const entries = [];
    for (const [index, name] of passages.entries()) {
      showProgress("Reading the passages", index / passages.length, `${index + 1} of ${passages.length}`);
      const score = (await vectorOf(name)).reduce((sum, value, at) => sum + value * Number(wanted[at]), 0);
      entries.push({ name, score });
    }
    showRanking(ranking, entries, { count: 10, format: (score) => score.toFixed(2) });
    return `Searched in ${Math.round(performance.now() - start)} ms`;
  });
}

find("#search", HTMLFormElement).addEventListener("submit", (event) => {
  event.preventDefault();
  search();
});
search();
