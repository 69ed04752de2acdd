// Puts a checkpoint's weights on a context, with the matrices rounded to 4 bits.

const BLOCK = 32;
const LEVELS = 15;

/**
 * Returns a vector as one constant tensor, and a matrix [outputs, inputs] as the three that dequantizeLinear takes.
 * @param {MLContext} context
 * @param {{shape: number[], values: Float32Array}} weight
 */
export function upload(context, { shape, values }) {
  const [rows = 0, columns] = shape;
  if (!columns) return Promise.all([context.createConstantTensor({ dataType: "float32", shape }, values)]);
  const { steps, scales, zeroPoints } = quantize(values);
  const perBlock = [rows, columns / BLOCK];
  return Promise.all([
    context.createConstantTensor({ dataType: "uint4", shape }, steps),
    context.createConstantTensor({ dataType: "float32", shape: perBlock }, scales),
    context.createConstantTensor({ dataType: "uint4", shape: perBlock }, zeroPoints),
  ]);
}

/**
 * Spreads sixteen levels over the range of each block. One of them is exactly zero.
 * @param {Float32Array} values
 */
function quantize(values) {
  const scales = new Float32Array(values.length / BLOCK);
  const steps = new Uint8Array(values.length / 2);
  const zeroPoints = new Uint8Array(Math.ceil(scales.length / 2));
  for (let block = 0; block < scales.length; block++) {
    const start = block * BLOCK;
    let low = 0;
    let high = 0;
    for (let index = start; index < start + BLOCK; index++) {
      low = Math.min(low, Number(values[index]));
      high = Math.max(high, Number(values[index]));
    }
    // bfloat16 weights often lie just half-way between levels. In float32 they go the way that examples/chat takes.
    const scale = Math.fround(Math.fround(high - low) / LEVELS) || 1;
    const level = (/** @type {number} */ value) => Math.floor(Math.fround(Math.fround(value / scale) + 0.5));
    const zeroPoint = level(-low);
    scales[block] = scale;
    setNibble(zeroPoints, block, zeroPoint);
    for (let index = start; index < start + BLOCK; index++) {
      setNibble(steps, index, Math.max(0, Math.min(level(Number(values[index])) + zeroPoint, LEVELS)));
    }
  }
  return { steps, scales, zeroPoints };
}

/** @type {(bytes: Uint8Array, index: number, value: number) => void} */
function setNibble(bytes, index, value) {
  bytes[index >> 1] = Number(bytes[index >> 1]) | (value << (4 * (index & 1)));
}
