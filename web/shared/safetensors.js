// Reads weights from a .safetensors file: the length of a JSON header, the header, then the data.

import { Problem } from "./problem.js";

/** @typedef {(name: string) => {shape: number[], values: Float32Array}} Weights */

/** @type {Record<string, (bytes: ArrayBuffer) => Float32Array>} */
const READERS = { F32: (bytes) => new Float32Array(bytes), BF16: widen };

/**
 * @param {ArrayBuffer} file
 * @returns {Weights}
 */
export function readSafetensors(file) {
  const { header, start } = readHeader(file);
  return (name) => {
    const entry = header[name];
    const read = entry && READERS[entry.dtype];
    if (!read) throw new Problem(`The model's file has no float32 or bfloat16 weight named ${name}.`);
    const [begin, end] = entry.data_offsets;
    if (start + end > file.byteLength) throw new Problem(`The model's file is cut short, at ${name}.`);
    return { shape: entry.shape, values: read(file.slice(start + begin, start + end)) };
  };
}

/** @param {ArrayBuffer} file */
function readHeader(file) {
  try {
    const length = Number(new DataView(file).getBigUint64(0, true));
    /** @type {Record<string, {dtype: string, shape: number[], data_offsets: [number, number]}>} */
    const header = JSON.parse(new TextDecoder().decode(new Uint8Array(file, 8, length)));
    return { header, start: 8 + length };
  } catch (cause) {
    throw new Problem("The model's file is not in the safetensors format.", { cause });
  }
}

/**
 * A bfloat16 is the upper half of a float32.
 * @param {ArrayBuffer} bytes
 */
function widen(bytes) {
  const bits = new Uint32Array(new Uint16Array(bytes));
  for (let index = 0; index < bits.length; index++) bits[index] = Number(bits[index]) << 16;
  return new Float32Array(bits.buffer);
}
