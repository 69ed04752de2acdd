// How a result and a kernel look.

import { element, painter } from "../shared/dom.js";
import { bar } from "../shared/ranking.js";

const SHOWN = 8; // rows, and columns
const SMALLEST_PICTURE = 16;

/** @param {import("./run.js").Output} output */
export function outputView({ name, dataType, shape, values }) {
  const width = shape.at(-1) ?? 1;
  const height = values.length / width;
  const caption = element("figcaption", {}, element("strong", {}, name), ` ${dataType} [${shape.join(", ")}]`);
  const drawable = shape.length === 2 && Math.min(width, height) >= SMALLEST_PICTURE;
  return element("figure", {}, caption, ...(drawable ? picture : table)([...values], width, height));
}

/** @typedef {(values: (number | bigint)[], width: number, height: number) => HTMLElement[]} View */

/** @type {View} */
function table(values, width, height) {
  const rows = Array.from({ length: Math.min(height, SHOWN) }, (_, row) => {
    const cells = values.slice(row * width, row * width + Math.min(width, SHOWN));
    return element("tr", {}, ...cells.map((value) => element("td", {}, format(value))));
  });
  const whole = element("div", { className: "numbers" }, element("table", {}, ...rows));
  if (Math.max(width, height) <= SHOWN) return [whole];
  return [whole, element("small", {}, `Up to ${SHOWN} rows and columns, of ${values.length} values.`)];
}

/** @type {View} */
function picture(values, width, height) {
  const numbers = values.map(Number);
  const finite = Float64Array.from(numbers.filter(Number.isFinite)).sort();
  const [low = 0, high = 0] = [finite.at(0), finite.at(-1)];
  const image = new ImageData(width, height);
  for (const [index, value] of numbers.entries()) {
    const heat = (3 * 255 * (value - low)) / (high - low || 1); // Black, red, yellow, white.
    image.data.set([heat, heat - 255, heat - 2 * 255, 255], 4 * index);
  }
  const legend = `From ${format(low)} in black to ${format(high)} in white.`;
  const canvas = element("canvas", { width, height, role: "img", ariaLabel: legend });
  painter(canvas).putImageData(image, 0, 0);
  return [canvas, element("small", {}, legend)];
}

/** @param {number | bigint} value */
function format(value) {
  return String(typeof value === "bigint" || Number.isInteger(value) ? value : Number(value.toPrecision(4)));
}

/** @param {import("./run.js").TimedKernel[]} kernels */
export function kernelViews(kernels) {
  const total = kernels.reduce((sum, { seconds }) => sum + seconds, 0);
  return kernels.map(({ name, operators, source, seconds }, index) => {
    const title = element("span", {}, element("strong", {}, name), " ", element("small", {}, operators.join(", ")));
    const time = element("data", { value: `${seconds}` }, `${(1000 * seconds).toFixed(2)} ms`);
    const summary = element("summary", {}, title, time, bar(seconds / (total || 1)));
    return element("details", { open: index === 0 }, summary, element("pre", { tabIndex: 0 }, source));
  });
}
