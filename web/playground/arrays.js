// Between a tensor's bytes and plain numbers.

/** @typedef {ArrayLike<number | bigint> & Iterable<number | bigint>} Values */

/** @type {Partial<Record<MLOperandDataType, new (from: any) => Values & ArrayBufferView>>} */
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
 * @param {string} name
 * @param {MLOperand} operand
 * @param {Values | ((index: number) => number | bigint) | undefined} given
 */
export function inputArray(name, operand, given) {
  const length = operand.shape.reduce((product, size) => product * size, 1);
  const values = typeof given === "function" ? Array.from({ length }, (_, index) => given(index)) : given;
  if (values?.length !== length) {
    throw new TypeError(`inputs.${name} must have ${length} values, but has ${values?.length ?? "none"}.`);
  }
  return new (arrayType(name, operand.dataType))(operand.dataType.endsWith("64") ? Array.from(values, BigInt) : values);
}
