// How a result and a kernel look.

import { element, painter } from "../shared/dom.js";
import { bar } from "../shared/ranking.js";

/** @typedef {import("./program.js").Output} Output */

const SHOWN = 8; // rows, and columns

/** @param {Output} output */
export function outputView(output) {
  const { name, dataType, shape, values, picture } = output;
  const caption = element("figcaption", {}, element("strong", {}, name), ` ${dataType} [${shape.join(", ")}]`);
  const legend = element("small", {}, describe(output));
  if (!picture) return element("figure", {}, caption, ...table(output), values.length > SHOWN ? legend : "");
  const { width, height } = picture;
  const canvas = element("canvas", { width, height, role: "img", ariaLabel: legend.textContent });
  painter(canvas).putImageData(picture, 0, 0);
  const numbers = element("details", {}, element("summary", {}, "Values"), ...table(output));
  return element("figure", {}, caption, canvas, legend, numbers);
}

/** @param {Output} output */
function describe({ dataType, values, low, high, nans, infinities, picture, step }) {
  const [black, white, blue] = picture ? [" in black", " in white", ", in blue"] : ["", "", ""];
  const sentences = [];
  if (low !== undefined && high !== undefined) {
    const [from, to] = [format(low, dataType), format(high, dataType)];
    const same = nans + infinities ? "Every finite value" : "Every value";
    sentences.push(low === high ? `${same} is ${from}.` : `From ${from}${black} to ${to}${white}.`);
  }
  for (const [kind, count] of Object.entries({ NaN: nans, infinite: infinities })) {
    if (count === values.length) sentences.push(`Every value is ${kind}${blue}.`);
    else if (count) sentences.push(`${count} of ${values.length} ${count === 1 ? "is" : "are"} ${kind}${blue}.`);
  }
  if (step > 1) sentences.push(`The picture has one row and column in ${step}.`);
  return sentences.join(" ");
}

/**
 * A window of a few rows and columns, which can be moved over all the values.
 * @param {Output} output
 */
function table({ dataType, shape, values }) {
  const width = shape.at(-1) ?? 1;
  const body = element("table");
  const [rows, columns] = [axis("row", values.length / width, fill), axis("column", width, fill)];
  const numbers = element("div", { className: "numbers" }, body);

  function fill() {
    /** @param {number} index */
    const cell = (index) => element("td", {}, format(values[index] ?? NaN, dataType));
    const line = (/** @type {number} */ row) => columns.shown().map((column) => cell(row * width + column));
    body.replaceChildren(...rows.shown().map((row) => element("tr", {}, ...line(row))));
    // A column that does not fit is left out whole: cut off, 0.000045 would read as 0.
    let count = columns.shown().length;
    while (count > 1 && numbers.scrollWidth > numbers.clientWidth) {
      count--;
      for (const row of body.rows) row.cells[count]?.toggleAttribute("hidden");
    }
    rows.offer(rows.shown().length);
    columns.offer(count);
  }

  fill();
  const controls = element("div", { className: "row note" }, rows.control, columns.control);
  new ResizeObserver(() => requestAnimationFrame(fill)).observe(numbers);
  return [numbers, controls];
}

/**
 * @param {string} name
 * @param {number} size
 * @param {() => void} oninput
 */
function axis(name, size, oninput) {
  const first = element("input", { type: "number", min: "0", max: `${size - 1}`, value: "0", oninput });
  const control = element("label", {}, `From ${name} `, first, ` of ${size}`);
  return {
    control,
    /** @param {number} count how many are on the screen */
    offer(count) {
      control.hidden = count === size && first !== document.activeElement;
    },
    shown() {
      const start = Math.max(0, Math.min(Math.floor(first.valueAsNumber) || 0, size - 1));
      return Array.from({ length: Math.min(SHOWN, size - start) }, (_, offset) => start + offset);
    },
  };
}

/**
 * Gives the fewest digits that still name exactly this value of its type.
 * @param {number | bigint} value
 * @param {string} dataType
 */
function format(value, dataType) {
  if (Object.is(value, -0)) return "-0";
  if (typeof value === "bigint" || Number.isSafeInteger(value) || !Number.isFinite(value)) return String(value);
  const round = dataType === "float16" ? Math.f16round : Math.fround;
  let digits = 1;
  while (round(Number(value.toPrecision(digits))) !== value) digits++;
  return String(Number(value.toPrecision(digits)));
}

/** @param {import("./program.js").TimedKernel[]} kernels */
export function kernelViews(kernels) {
  const total = kernels.reduce((sum, { seconds }) => sum + seconds, 0);
  return kernels.map(({ name, operators, source, seconds }, index) => {
    const title = element("span", {}, element("strong", {}, name), " ", element("small", {}, operators.join(", ")));
    const shown = seconds ? `${(1000 * seconds).toFixed(2)} ms` : "too quick to time"; // A page's clock is coarse.
    const time = element("data", { value: `${seconds}` }, shown);
    const summary = element("summary", {}, title, time, bar(seconds / (total || 1)));
    return element("details", { open: index === 0 }, summary, element("pre", { tabIndex: 0 }, source));
  });
}
