// The arrays and buffers that a run takes and gives, and their checks.

/**
 * @typedef {import("../stored/format.d.ts").Port} Port
 * @typedef {import("../stored/format.d.ts").Port<number>} Sized
 * @typedef {import("../players/player.d.ts").Bytes} Bytes
 * @typedef {{port: Port, title: string, shape: number[], data: Bytes | GPUBuffer}} Given a checked input
 */

const STORAGE_USAGE = 0x80; // GPUBufferUsage

/** @type {Record<string, [bits: number, ...arrays: string[]]>} Results come in the first array that exists. */
const DATA_TYPES = {
  float32: [32, "Float32Array"],
  float16: [16, "Float16Array", "Uint16Array"],
  int32: [32, "Int32Array"],
  uint32: [32, "Uint32Array"],
  int64: [64, "BigInt64Array"],
  uint64: [64, "BigUint64Array"],
  int8: [8, "Int8Array"],
  uint8: [8, "Uint8Array", "Uint8ClampedArray"],
  int4: [4, "Uint8Array"],
  uint4: [4, "Uint8Array"],
};

/** @param {Port} port */
function typeOf({ dataType }) {
  const [bits, ...arrays] = /** @type {[number, ...string[]]} */ (DATA_TYPES[dataType]);
  return { bits, arrays };
}

/** @param {Sized} port */
export function byteLength(port) {
  return Math.ceil((port.shape.reduce((count, size) => count * size, 1) * typeOf(port).bits) / 8);
}

/** @type {(port: Port, side: string) => string} */
export const titleOf = ({ name }, side) => `${side} ${JSON.stringify(name)}`;

/**
 * Names a value's class, even if it is from another realm. Node's WebGPU gives its objects no tag.
 * @param {any} value
 * @returns {string}
 */
export function tagOf(value) {
  if (typeof value?.mapAsync === "function") return "GPUBuffer";
  return Object.prototype.toString.call(value).slice("[object ".length, -1);
}

/**
 * @param {Port} port
 * @param {Bytes} bytes
 */
export function arrayOf(port, bytes) {
  const [Result] = typeOf(port).arrays.flatMap((name) => Reflect.get(globalThis, name) ?? []);
  return new Result(bytes.buffer);
}

/**
 * Whether its shape suits the graph is for `Sizes` to say.
 * @param {any} value
 * @param {Port} port
 * @param {{open: boolean, takesGpuBuffers: boolean}} graph
 * @returns {Given}
 */
export function checkedInput(value, port, { open, takesGpuBuffers }) {
  const title = titleOf(port, "input");
  const { data, shape } = open && tagOf(value) === "Object" ? value : { data: value, shape: port.shape };
  if (!Array.isArray(shape) || !shape.every((size) => Number.isInteger(size) && size >= 0)) {
    const wanted = `${port.dataType} [${port.shape.join(", ")}]`;
    throw new TypeError(`${title} is ${wanted}, so it must be { data, shape }, whose shape lists whole numbers`);
  }
  const sized = { ...port, shape: [...shape] };
  if (tagOf(data) !== "GPUBuffer") return { port, title, shape: sized.shape, data: checkedBytes(data, sized, title) };
  if (port.flag) throw new TypeError(`${title} chooses a branch of the graph, so it cannot be a GPUBuffer`);
  checkBuffer(data, title, takesGpuBuffers);
  checkRoom(data, sized, "input");
  return { port, title, shape: sized.shape, data };
}

/**
 * @param {GPUBuffer} buffer
 * @param {string} title
 * @param {boolean} takesGpuBuffers
 */
export function checkBuffer(buffer, title, takesGpuBuffers) {
  if (tagOf(buffer) !== "GPUBuffer") throw new TypeError(`${title} must be a GPUBuffer, not ${tagOf(buffer)}`);
  if (!takesGpuBuffers) throw new TypeError(`${title} is a GPUBuffer, which needs load({ device })`);
  if (!(buffer.usage & STORAGE_USAGE)) throw new TypeError(`the buffer of ${title} needs STORAGE usage`);
}

/**
 * @param {GPUBuffer} buffer
 * @param {Sized} port
 * @param {string} side
 */
export function checkRoom(buffer, port, side) {
  const size = Math.ceil(byteLength(port) / 4) * 4;
  if (buffer.size < size)
    throw new TypeError(`the buffer of ${titleOf(port, side)} has ${buffer.size} bytes, but needs ${size}`);
}

/**
 * @param {Bytes} array or any other
 * @param {Sized} port
 * @param {string} title
 */
function checkedBytes(array, port, title) {
  const [{ arrays }, wanted] = [typeOf(port), `${port.dataType} [${port.shape.join(", ")}]`];
  if (!ArrayBuffer.isView(array) || !arrays.includes(tagOf(array))) {
    throw new TypeError(`${title} is ${wanted}, so it must be ${arrays.join(" or ")}, not ${tagOf(array)}`);
  }
  if (array.byteLength !== byteLength(port)) {
    const length = byteLength(port) / array.BYTES_PER_ELEMENT;
    throw new TypeError(`${title} is ${wanted}, so its length must be ${length}, not ${array.length}`);
  }
  const bytes = new Uint8Array(array.buffer, array.byteOffset, array.byteLength);
  // WebGPU takes no view of a buffer that can change its length.
  return array.buffer.resizable || Reflect.get(array.buffer, "growable") ? bytes.slice() : bytes;
}
