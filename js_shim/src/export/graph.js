// What an export's `load()` resolves to.

/**
 * @typedef {import("../stored/format.d.ts").Port} Port
 * @typedef {Port & {tensor: number, title: string}} Bound a port, with the buffer that holds its arrays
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

/** @param {Port} port */
export function byteLength(port) {
  return Math.ceil((port.shape.reduce((count, size) => count * size, 1) * typeOf(port).bits) / 8);
}

export class ExportedGraph {
  #session;
  #program;
  #inputs;
  #written;
  #outputs;
  #unusedInputs;
  #takesGpuBuffers;

  /**
   * @param {import("./session.js").Session} session
   * @param {import("./device.js").Chosen["info"]} backendInfo
   * @param {import("../stored/format.d.ts").Plan} plan
   * @param {number} program
   * @param {number[]} tensors for the inputs, and then the outputs
   * @param {boolean} takesGpuBuffers
   */
  constructor(session, backendInfo, plan, program, tensors, takesGpuBuffers) {
    /** @param {Port[]} ports @param {string} side @returns {Bound[]} */
    const bind = (ports, side) =>
      ports.map((port) => ({
        ...port,
        tensor: Number(tensors.shift()),
        title: `${side} ${JSON.stringify(port.name)}`,
      }));
    session.endWith(this);
    this.#session = session;
    this.#program = program;
    this.#inputs = bind(plan.inputs, "input");
    this.#written = bind(plan.outputs, "output");
    this.#outputs = this.#written.filter(({ errors }) => !errors);
    this.#unusedInputs = plan.unusedInputs;
    this.#takesGpuBuffers = takesGpuBuffers;
    this.backendInfo = Object.freeze(backendInfo);
    this.inputs = descriptors(plan.inputs);
    this.outputs = descriptors(this.#outputs);
  }

  /**
   * Everything is enqueued before the first `await`, so runs take effect in the order of their calls.
   * @param {object} inputs
   * @param {object} outputs
   */
  async run(inputs, outputs = {}) {
    const { player } = this.#session;
    const [given, kept] = [byName(inputs, "input"), byName(outputs, "output")];
    const missing = this.#inputs.find(({ name }) => !given.has(name));
    if (missing) throw new TypeError(`${missing.title} is missing: the graph has ${namesOf(this.#inputs)}`);
    refuseUnknown(given, "input", this.#inputs, this.#unusedInputs);
    refuseUnknown(kept, "output", this.#outputs, []);
    const sources = this.#inputs.map((port) => {
      const value = given.get(port.name);
      return tagOf(value) === "GPUBuffer" ? this.#checkedBuffer(value, port) : checkedBytes(value, port);
    });
    const taken = new Set(sources);
    for (const port of this.#outputs.filter(({ name }) => kept.has(name))) {
      const buffer = this.#checkedBuffer(kept.get(port.name), port);
      if (taken.has(buffer)) throw new TypeError(`the buffer of ${port.title} is also an input or another output`);
      taken.add(buffer);
    }

    const read = this.#inputs.map(({ tensor }, place) => {
      const source = sources[place];
      if (!(source instanceof Uint8Array)) return source;
      player.write(tensor, source);
      return tensor;
    });
    const tensors = [...read, ...this.#written.map(({ name, tensor }) => kept.get(name) ?? tensor)];
    const refusal = this.#takesGpuBuffers
      ? player.attempt?.(this.#program, tensors)
      : player.run(this.#program, tensors);
    const results = this.#outputs.map(async (port) => [port.name, kept.get(port.name) ?? (await this.#read(port))]);
    const faults = this.#written.flatMap((port) => (port.errors ? this.#fault(port) : []));
    const all = Promise.all([refusal, Promise.all(faults), Promise.all(results)]);
    const [error, messages, pairs] = await this.#session.unlessEnded(all);
    if (error) throw new DOMException(`WebGPU refused the run: ${error}`, "OperationError");
    if (messages.some(Boolean)) throw new RangeError(messages.find(Boolean));
    return Object.fromEntries(pairs);
  }

  destroy() {
    this.#session.end(new DOMException("the graph is destroyed", "InvalidStateError"));
  }

  /**
   * Resolves to the message of the error that a run reports in this output, if it reports one.
   * @param {Bound} port
   */
  async #fault(port) {
    const [number] = await this.#read(port);
    return number ? (port.errors?.[number - 1] ?? `${port.title} is ${number}`) : undefined;
  }

  /** @param {Bound} port */
  async #read(port) {
    const bytes = await this.#session.player.read(port.tensor, byteLength(port));
    if (typeof bytes === "string")
      throw new DOMException(`${port.title} could not be read: ${bytes}`, "InvalidStateError");
    if (!bytes) throw new DOMException(`out of memory: there is no room to read ${port.title}`, "UnknownError");
    const [Result] = typeOf(port).arrays.flatMap((name) => Reflect.get(globalThis, name) ?? []);
    return new Result(bytes.buffer);
  }

  /**
   * @param {GPUBuffer} buffer
   * @param {Bound} port
   */
  #checkedBuffer(buffer, port) {
    const size = Math.ceil(byteLength(port) / 4) * 4;
    if (tagOf(buffer) !== "GPUBuffer") throw new TypeError(`${port.title} must be a GPUBuffer, not ${tagOf(buffer)}`);
    if (!this.#takesGpuBuffers) throw new TypeError(`${port.title} is a GPUBuffer, which needs load({ device })`);
    if (!(buffer.usage & STORAGE_USAGE)) throw new TypeError(`the buffer of ${port.title} needs STORAGE usage`);
    if (buffer.size < size)
      throw new TypeError(`the buffer of ${port.title} has ${buffer.size} bytes, but needs ${size}`);
    return buffer;
  }
}

/**
 * Names a value's class, even if it is from another realm. Node's WebGPU gives its objects no tag.
 * @param {any} value
 * @returns {string}
 */
function tagOf(value) {
  if (typeof value?.mapAsync === "function") return "GPUBuffer";
  return Object.prototype.toString.call(value).slice("[object ".length, -1);
}

/** @param {Port[]} ports */
function namesOf(ports) {
  return JSON.stringify(ports.map(({ name }) => name));
}

/** @param {Port[]} ports */
function descriptors(ports) {
  const pairs = ports.map(({ name, dataType, shape }) => [
    name,
    Object.freeze({ dataType, shape: Object.freeze(shape) }),
  ]);
  return Object.freeze(Object.fromEntries(pairs));
}

/**
 * @param {object} values
 * @param {string} side
 * @returns {Map<string, any>}
 */
function byName(values, side) {
  if (!["Object", "Module"].includes(tagOf(values))) {
    throw new TypeError(`the ${side}s must be an object with a member for each name, not ${tagOf(values)}`);
  }
  return new Map(Object.entries(values));
}

/**
 * @param {Map<string, unknown>} values
 * @param {string} side
 * @param {Port[]} ports
 * @param {string[]} ignored
 */
function refuseUnknown(values, side, ports, ignored) {
  const unknown = [...values.keys()].find((key) => !ports.some(({ name }) => name === key) && !ignored.includes(key));
  if (unknown !== undefined)
    throw new TypeError(`the graph has no ${side} ${JSON.stringify(unknown)}, only ${namesOf(ports)}`);
}

/**
 * @param {Uint8Array<ArrayBuffer>} array or any other
 * @param {Bound} port
 */
function checkedBytes(array, port) {
  const [{ arrays }, wanted] = [typeOf(port), `${port.dataType} [${port.shape.join(", ")}]`];
  if (!ArrayBuffer.isView(array) || !arrays.includes(tagOf(array))) {
    throw new TypeError(`${port.title} is ${wanted}, so it must be ${arrays.join(" or ")}, not ${tagOf(array)}`);
  }
  if (array.byteLength !== byteLength(port)) {
    const length = byteLength(port) / array.BYTES_PER_ELEMENT;
    throw new TypeError(`${port.title} is ${wanted}, so its length must be ${length}, not ${array.length}`);
  }
  const bytes = new Uint8Array(array.buffer, array.byteOffset, array.byteLength);
  // WebGPU takes no view of a buffer that can change its length.
  return array.buffer.resizable || Reflect.get(array.buffer, "growable") ? bytes.slice() : bytes;
}
