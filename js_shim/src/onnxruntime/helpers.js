// transformers.js sends some models of one operator through its runtime, to prepare inputs and to sample tokens.
// They have no weights, and take any rank and size, so no export could cover them. They are computed here.

import { failingOnUse } from "./failure.js";
import { text } from "./protobuf.js";
import { cubic, linear, nearest, resize, rfft, stft } from "./signals.js";
import { sizeOf, Tensor } from "./tensor.js";

/** @type {Record<string, (feeds: any) => Record<string, Tensor>>} By operator, inputs and attributes. */
const HELPERS = {
  "MatMul(a,b)": ({ a, b }) => ({ c: matmul(a, b) }),
  "TopK(x,k)": ({ x, k }) => topK(x, Number(k.data[0])),
  "Slice(x,s,e,a,t)": ({ x, s, e, a, t }) => ({ y: slice(x, numbers(s), numbers(e), numbers(a), numbers(t)) }),
  "Resize(x,,,s) mode=nearest": ({ x, s }) => ({ y: resize(x, numbers(s), nearest) }),
  "Resize(x,,,s) mode=linear": ({ x, s }) => ({ y: resize(x, numbers(s), linear) }),
  "Resize(x,,,s) mode=cubic": ({ x, s }) => ({ y: resize(x, numbers(s), cubic) }),
  "DFT(x,,a) onesided=1": ({ x, a }) => ({ y: rfft(x, Number(a.data[0])) }),
  "STFT(s,j,w,l) onesided=1": ({ s, j, w }) => ({ o: stft(s, Number(j.data[0]), w.data) }),
};

/** @type {(tensor: Tensor) => number[]} */
const numbers = ({ data }) => Array.from(data, Number);

/**
 * Returns a session, if this is one of those models.
 * @param {import("./protobuf.js").Node} node
 */
export function helperFor({ op, inputs, attributes, alone }) {
  const settings = [...attributes].map(([name, value]) => ` ${name}=${value?.length ? text(value) : value}`);
  const compute = alone && HELPERS[`${op}(${inputs})${settings.join("")}`];
  if (!compute) return undefined;
  /** @param {Record<string, Tensor>} feeds */
  const run = async (feeds) => {
    const { type } = feeds[String(inputs[0])] ?? {};
    if (type !== "float32") throw new TypeError(`${op} takes float32, not ${type}`);
    return compute(feeds);
  };
  return { run: (/** @type {Record<string, Tensor>} */ feeds) => run(feeds).catch(failingOnUse) };
}

/**
 * @param {Tensor} a
 * @param {Tensor} b
 */
function matmul(a, b) {
  const [rows = 1, depth = 0] = [a.dims.at(-2), a.dims.at(-1)];
  const [inner, columns = 1] = b.dims.slice(-2);
  const rank = Math.max(a.dims.length, b.dims.length, 2) - 2;
  const batchOf = (/** @type {Tensor} */ { dims }) =>
    Array.from({ length: rank }, (_, axis) => dims.at(axis - rank - 2) ?? 1);
  const [ofA, ofB] = [batchOf(a), batchOf(b)];
  const batch = ofA.map((size, axis) => (size === 1 ? Number(ofB[axis]) : size));
  if (depth !== inner || ofB.some((size, axis) => size !== 1 && size !== batch[axis])) {
    throw new TypeError(`MatMul cannot multiply [${a.dims}] by [${b.dims}]`);
  }
  const startsIn = (/** @type {number[]} */ dims) =>
    offsets(dims, (axis) => Array.from({ length: Number(batch[axis]) }, (_, index) => index % Number(dims[axis])));
  const [fromA, fromB, left, right] = [startsIn(ofA), startsIn(ofB), a.data, b.data];
  const skipsZeros = right.every(Number.isFinite); // A bank of mel filters is nearly all zeros.
  const result = new Float32Array(sizeOf(batch) * rows * columns);
  for (let row = 0; row * columns < result.length; row++) {
    const [matrix, sums] = [Math.floor(row / rows), /** @type {any} */ (result.subarray(row * columns))];
    for (let k = 0; k < depth; k++) {
      const factor = left[(Number(fromA[matrix]) * rows + (row % rows)) * depth + k];
      if (factor === 0 && skipsZeros) continue;
      const start = (Number(fromB[matrix]) * depth + k) * columns;
      for (let column = 0; column < columns; column++) sums[column] += factor * right[start + column];
    }
  }
  const dims = [...batch, ...a.dims.slice(-2, -1), ...(b.dims.length > 1 ? [columns] : [])];
  return new Tensor("float32", result, dims);
}

/**
 * Of equal values, the first comes first.
 * @param {Tensor} x
 * @param {number} k
 */
function topK({ data, dims }, k) {
  const length = Number(dims.at(-1));
  if (!(k >= 0 && k <= length)) throw new RangeError(`TopK cannot take ${k} of ${length}`);
  const shape = [...dims.slice(0, -1), k];
  const [values, indices] = [new Float32Array(sizeOf(shape)), new BigInt64Array(sizeOf(shape))];
  for (let row = 0; row * k < values.length; row++) {
    const scores = data.subarray(row * length);
    /** @type {(places: number[]) => number[]} */
    const best = (places) => places.sort((i, j) => scores[j] - scores[i] || i - j).slice(0, k);
    // Whenever there are twice as many candidates as places, the worse half goes, and the bar rises.
    let [candidates, bar] = [/** @type {number[]} */ ([]), Number.NaN];
    for (let index = 0; index < length; index++) {
      if (scores[index] <= bar || candidates.push(index) < 2 * k) continue;
      candidates = best(candidates);
      bar = scores[Number(candidates.at(-1))];
    }
    for (const [place, index] of best(candidates).entries()) {
      [values[row * k + place], indices[row * k + place]] = [scores[index], BigInt(index)];
    }
  }
  return { v: new Tensor("float32", values, shape), i: new Tensor("int64", indices, shape) };
}

/** @type {(x: Tensor, starts: number[], ends: number[], axes: number[], steps: number[]) => Tensor} */
function slice({ data, dims }, starts, ends, axes, steps) {
  if (steps.includes(0) || axes.some((axis) => dims.at(axis) === undefined)) {
    throw new RangeError(`Slice cannot take the axes [${axes}] of [${dims}] in steps of [${steps}]`);
  }
  const taken = dims.map((size, axis) => {
    const place = axes.findIndex((each) => each === axis || each + dims.length === axis);
    const [start = 0, end = size, step = 1] = [starts[place], ends[place], steps[place]];
    /** @type {(index: number, least: number) => number} */
    const clamp = (index, least) =>
      Math.min(Math.max(index < 0 ? index + size : index, least), size - Number(step < 0));
    const [first, last] = [clamp(start, 0), clamp(end, step < 0 ? -1 : 0)];
    return Array.from({ length: Math.ceil((last - first) / step) }, (_, index) => first + index * step);
  });
  const places = offsets(dims, (axis) => taken[axis] ?? []);
  const shape = taken.map(({ length }) => length);
  return new Tensor(
    "float32",
    Float32Array.from(places, (at) => data[at]),
    shape,
  );
}

/**
 * Lists the row-major offsets of some indices along each axis.
 * @param {number[]} dims
 * @param {(axis: number) => number[]} indicesOf
 */
function offsets(dims, indicesOf) {
  let found = [0];
  for (const [axis, size] of dims.entries()) {
    const indices = indicesOf(axis);
    found = found.flatMap((outer) => indices.map((index) => outer * size + index));
  }
  return found;
}
