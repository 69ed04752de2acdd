// Between a tensor's bytes and plain numbers.

/** @typedef {ArrayLike<number | bigint> & ArrayBufferView<ArrayBuffer> & Record<number, number | bigint>} Values */

/** @type {Partial<Record<MLOperandDataType, new (from: any) => Values>>} */
const ARRAYS = {
  float32: Float32Array,
  float16: globalThis.Float16Array,
  int64: BigInt64Array,
  uint64: BigUint64Array,
  int32: Int32Array,
  uint32: Uint32Array,
  int8: Int8Array,
  uint8: Uint8Array,
};

/**
 * @param {string} name
 * @param {MLOperandDataType} dataType
 */
export function arrayType(name, dataType) {
  const type = ARRAYS[dataType];
  if (!type) throw new TypeError(`"${name}" is ${dataType}, which has no typed array here. Cast it in the graph.`);
  return type;
}

/**
 * A typed array would silently wrap 300 or turn `undefined` into NaN, so every value is checked.
 * @param {string} name
 * @param {MLOperand} operand
 * @param {any} written by the visitor's code: a number, a flat or nested array, or a function of the index
 */
export function inputArray(name, { dataType, shape }, written) {
  const open = shape.find((size) => typeof size === "string");
  if (open) throw new TypeError(`inputs.${name} has the named dimension "${open}". Here each size must be a number.`);
  const length = shape.reduce((product, size) => product * size, 1);
  const given = flattened(name, written, shape);
  if (typeof given !== "function" && given?.length !== length) {
    const wanted = length === 1 ? "1 value" : `${length} values`;
    throw new TypeError(`inputs.${name} must have ${wanted}, but has ${given?.length ?? "none"}.`);
  }
  const array = new (arrayType(name, dataType))(length);
  const convert = dataType.endsWith("64") ? BigInt : Number;
  const isFloat = dataType.startsWith("float");
  for (let index = 0; index < length; index++) {
    const value = valueAt(name, given, index);
    const whole = typeof value === "bigint" || Number.isInteger(value);
    if (whole || (isFloat && typeof value === "number")) {
      array[index] = convert(value);
      const stored = array[index];
      if (isFloat ? Number.isFinite(stored) || !Number.isFinite(Number(value)) : stored === convert(value)) continue;
    }
    const shown = typeof value === "string" ? `"${value}"` : Array.isArray(value) ? "an array" : String(value);
    throw new TypeError(`inputs.${name} has ${shown} at index ${index}, which ${dataType} cannot hold.`);
  }
  return array;
}

/** @type {(name: string, given: any, shape: readonly number[]) => any} */
function flattened(name, given, shape) {
  if (typeof given === "number" || typeof given === "bigint") return [given];
  if (!Array.isArray(given) || !given.some(isList)) return given;
  /** @type {(part: any, axis: number, path: string) => unknown[]} */
  function valuesOf(part, axis, path) {
    if (axis === shape.length && !isList(part)) return [part];
    if (isList(part) && part.length === shape[axis]) {
      return [...part].flatMap((each, index) => valuesOf(each, axis + 1, `${path}[${index}]`));
    }
    const wanted = axis === shape.length ? "one value" : `an array of ${shape[axis]}`;
    const found = isList(part) ? `an array of ${part.length}` : "one value";
    throw new TypeError(`${path} is ${found}, but the shape [${shape.join(", ")}] needs ${wanted} there.`);
  }
  return valuesOf(given, 0, `inputs.${name}`);
}

/** @type {(value: unknown) => boolean} */
const isList = (value) => Array.isArray(value) || ArrayBuffer.isView(value);

/** @type {(name: string, given: any, index: number) => any} */
function valueAt(name, given, index) {
  try {
    return typeof given === "function" ? given(index) : given[index];
  } catch (cause) {
    throw new Error(`inputs.${name} failed at index ${index}: ${cause}`, { cause });
  }
}
