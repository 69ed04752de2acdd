// ONNX's Resize, DFT and STFT, with the attributes that transformers.js's own models have. See helpers.js.

import { sizeOf, Tensor } from "./tensor.js";

/** @typedef {(position: number) => [index: number, weight: number][]} Taps what a position between samples mixes */

/** @type {Taps} */
export const nearest = (position) => [[Math.ceil(position - 0.5), 1]];

/** @type {Taps} */
export const linear = (position) => around(position, [0, 1], (distance) => 1 - distance);

/** @type {Taps} Keys's kernel, with a = -0.75. */
export const cubic = (position) =>
  around(position, [-1, 0, 1, 2], (d) => (d <= 1 ? (1.25 * d - 2.25) * d * d + 1 : -0.75 * (d - 1) * (d - 2) ** 2));

/** @type {(position: number, steps: number[], weigh: (distance: number) => number) => ReturnType<Taps>} */
function around(position, steps, weigh) {
  return steps.map((step) => Math.floor(position) + step).map((index) => [index, weigh(Math.abs(index - position))]);
}

/**
 * Resizes one axis after the other, with half-pixel centres.
 * @param {Tensor} x
 * @param {number[]} sizes
 * @param {Taps} tapsAt
 */
export function resize(x, sizes, tapsAt) {
  if (sizes.length !== x.dims.length) throw new TypeError(`Resize cannot take [${x.dims}] to [${sizes}]`);
  let data = x.data;
  for (const [axis, after] of sizes.entries()) {
    const before = Number(x.dims[axis]);
    if (before === after) continue;
    const [outer, inner] = [sizeOf(sizes.slice(0, axis)), sizeOf(x.dims.slice(axis + 1))];
    const result = /** @type {any} */ (new Float32Array(outer * after * inner));
    const scale = Math.fround(after / before); // In float32, as in onnxruntime, or a tie would fall the other way.
    for (let place = 0; place < after; place++) {
      for (const [index, weight] of tapsAt(Math.fround(Math.fround((place + 0.5) / scale) - 0.5))) {
        const source = Math.min(Math.max(index, 0), before - 1);
        for (let block = 0; block < outer; block++) {
          const [from, to] = [(block * before + source) * inner, (block * after + place) * inner];
          for (let at = 0; at < inner; at++) result[to + at] += weight * data[from + at];
        }
      }
    }
    data = result;
  }
  return new Tensor("float32", data === x.data ? data.slice() : data, sizes);
}

/**
 * @param {Tensor} x real, with a last axis of 1
 * @param {number} along
 */
export function rfft({ data, dims }, along) {
  const axis = along < 0 ? along + dims.length : along;
  if (dims.at(-1) !== 1 || !(axis >= 0 && axis < dims.length - 1)) {
    throw new TypeError(`DFT cannot take axis ${along} of [${dims}]`);
  }
  const [length, inner] = [Number(dims[axis]), sizeOf(dims.slice(axis + 1))];
  const bins = (length >> 1) + 1;
  const shape = [...dims.slice(0, axis), bins, ...dims.slice(axis + 1, -1), 2];
  const result = new Float32Array(sizeOf(shape));
  for (let line = 0; line * length < data.length; line++) {
    const [block, at] = [Math.floor(line / inner), line % inner];
    const spectrum = fft(Array.from({ length }, (_, index) => data[(block * length + index) * inner + at]));
    for (const [bin, value] of spectrum.slice(0, bins).entries()) {
      result.set(value, 2 * ((block * bins + bin) * inner + at));
    }
  }
  return new Tensor("float32", result, shape);
}

/**
 * @param {Tensor} signal
 * @param {number} step
 * @param {Float32Array} window
 */
export function stft({ data, dims: [batch = 0, samples = 0] }, step, window) {
  const count = Math.floor((samples - window.length) / step) + 1;
  const frames = new Float32Array(batch * count * window.length).map((_, place) => {
    const [frame, at] = [Math.floor(place / window.length), place % window.length];
    return data[Math.floor(frame / count) * samples + (frame % count) * step + at] * Number(window[at]);
  });
  return rfft(new Tensor("float32", frames, [batch, count, window.length, 1]), 2);
}

/**
 * Cooley and Tukey's, for any length: it splits by the least prime factor.
 * @param {number[]} samples
 * @returns {[real: number, imaginary: number][]}
 */
function fft(samples) {
  const { length } = samples;
  if (length < 2) return samples.map((sample) => [sample, 0]);
  let radix = 2;
  while (length % radix) radix++;
  const parts = Array.from({ length: radix }, (_, part) => fft(samples.filter((_, at) => at % radix === part)));
  return samples.map((_, bin) => {
    let [real, imaginary] = [0, 0];
    for (const [part, spectrum] of parts.entries()) {
      const [x = 0, y = 0] = spectrum[bin % spectrum.length] ?? [];
      const angle = (-2 * Math.PI * part * bin) / length;
      real += x * Math.cos(angle) - y * Math.sin(angle);
      imaginary += x * Math.sin(angle) + y * Math.cos(angle);
    }
    return [real, imaginary];
  });
}
