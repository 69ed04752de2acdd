// Reads float32 weights from a .safetensors file: the length of a JSON header, the header, then the data.

/** @typedef {(name: string) => {shape: number[], bytes: Uint8Array}} Weights */

/**
 * @param {ArrayBuffer} file
 * @returns {Weights}
 */
export function readSafetensors(file) {
  const { header, start } = readHeader(file);
  return (name) => {
    const entry = header[name];
    if (entry?.dtype !== "F32") throw new Error(`The model's file has no float32 weight named ${name}.`);
    const [begin, end] = entry.data_offsets;
    if (start + end > file.byteLength) throw new Error(`The model's file is cut short, at ${name}.`);
    return { shape: entry.shape, bytes: new Uint8Array(file, start + begin, end - begin) };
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
    throw new Error("The model's file is not in the safetensors format.", { cause });
  }
}
