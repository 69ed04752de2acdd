// onnxruntime's Tensor, as transformers.js makes and reads it.

const Float16 = Reflect.get(globalThis, "Float16Array");

/** @type {Record<string, any>} */
const ARRAYS = {
  float64: Float64Array,
  float32: Float32Array,
  float16: Float16 ?? Uint16Array,
  int64: BigInt64Array,
  uint64: BigUint64Array,
  int32: Int32Array,
  uint32: Uint32Array,
  int16: Int16Array,
  uint16: Uint16Array,
  int8: Int8Array,
  uint8: Uint8Array,
  bool: Uint8Array,
  string: Array,
};

export const sizeOf = (/** @type {readonly number[]} */ dims) => dims.reduce((count, size) => count * size, 1);

export class Tensor {
  location = "cpu";
  /** @type {any} Under onnxruntime's name, since transformers.js reaches for it. */
  cpuData;

  /**
   * @param {any} type or, with no name of a type, the data
   * @param {any} data or the dims
   * @param {number[]} [dims]
   */
  constructor(type, data, dims) {
    if (typeof type !== "string") [type, data, dims] = [typeOf(type), type, data];
    /** @type {string} */
    this.type = type;
    this.cpuData = asArray(type, data);
    /** @type {number[]} */
    this.dims = dims ?? [this.cpuData.length];
    this.size = sizeOf(this.dims);
    if (this.size !== this.cpuData.length) {
      throw new TypeError(`a tensor of [${this.dims.join(", ")}] cannot have ${this.cpuData.length} elements`);
    }
  }

  get data() {
    if (this.location === "none") throw new DOMException("the tensor is disposed", "InvalidStateError");
    return this.cpuData;
  }

  async getData() {
    return this.data;
  }

  dispose() {
    [this.cpuData, this.location] = [undefined, "none"];
  }
}

/** @param {any} data */
function typeOf(data) {
  if (Array.isArray(data)) return typeof data[0] === "boolean" ? "bool" : typeof data[0];
  if (data instanceof Uint8ClampedArray) return "uint8";
  return Object.keys(ARRAYS).find((type) => data instanceof ARRAYS[type]);
}

/**
 * @param {string} type
 * @param {any} data
 */
function asArray(type, data) {
  const Wanted = ARRAYS[type];
  if (!Wanted) throw new TypeError(`a tensor cannot have the type ${type}`);
  if (data instanceof Wanted) return data;
  const areBits = type === "float16" && data instanceof Uint16Array;
  if (areBits || (type === "uint8" && data instanceof Uint8ClampedArray)) {
    return new Wanted(data.buffer, data.byteOffset, data.length);
  }
  if (!Array.isArray(data) || (type === "float16" && !Float16)) {
    throw new TypeError(`the data of a ${type} tensor must be a ${Wanted.name}`);
  }
  return type.endsWith("int64") ? Wanted.from(data, BigInt) : Wanted.from(data);
}
