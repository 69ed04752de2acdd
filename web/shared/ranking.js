// A list of names with a bar for each, best first.

import { element } from "./dom.js";

/** @typedef {{name: string, score: number}} Entry */

/**
 * @param {HTMLOListElement} list
 * @param {Entry[]} entries
 * @param {{count?: number, format: (score: number) => string}} options
 */
export function showRanking(list, entries, { count, format }) {
  const best = entries.toSorted((a, b) => b.score - a.score).slice(0, count);
  list.replaceChildren(
    ...best.map(({ name, score }) =>
      element("li", {}, element("span", {}, name), element("data", { value: `${score}` }, format(score)), bar(score)),
    ),
  );
}

/**
 * @param {HTMLOListElement} list
 * @param {string[]} classes
 * @param {Float32Array} probabilities
 */
export function showTopFive(list, classes, probabilities) {
  const entries = classes.map((name, index) => ({ name, score: Number(probabilities[index]) }));
  showRanking(list, entries, { count: 5, format: (score) => `${(100 * score).toFixed(1)}%` });
}

/** @param {number} fraction */
export function bar(fraction) {
  const made = element("span", { className: "bar" });
  made.style.setProperty("--fraction", `${Math.max(0, fraction)}`);
  return made;
}
