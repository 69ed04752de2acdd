// An InferenceSession over an export's runner.

import { loadFrom } from "../export/loader.js";
import { checkedInput } from "../export/tensors.js";
import { Caches } from "./caches.js";
import { failingOnUse } from "./failure.js";
import { Package } from "./package.js";
import { Tensor } from "./tensor.js";

/**
 * @typedef {object} Options
 * @property {(string | {name: string, deviceType?: string})[]} [executionProviders]
 * @property {{path: string, data: Uint8Array<ArrayBuffer>}[]} [externalData]
 */

/**
 * @param {import("./protobuf.js").Node} node
 * @param {Options} options
 * @param {() => Promise<string>} worker
 */
export async function openSession(node, { executionProviders = ["wasm"], externalData = [] }, worker) {
  const source = new Package(node, externalData, worker);
  try {
    const loaded = await loadFrom(source, { deviceType: deviceTypeOf(executionProviders) });
    return new InferenceSession(source.header, loaded);
  } finally {
    source.dropWeights();
  }
}

/**
 * `device: "auto"` lists every provider, which leaves the choice to `load()`.
 * @param {NonNullable<Options["executionProviders"]>} providers
 */
function deviceTypeOf(providers) {
  const names = providers.map((each) => (typeof each === "string" ? each : (each.deviceType ?? each.name)));
  if (names.every((name) => name === "wasm" || name === "cpu")) return "cpu";
  return names.every((name) => name.endsWith("gpu")) ? "gpu" : undefined;
}

class InferenceSession {
  #header;
  #session;
  #runner;
  #caches;
  /** @type {Promise<unknown>} */
  #last = Promise.resolve();

  /**
   * @param {import("./package.js").Header} header
   * @param {import("../export/loader.js").Loaded} loaded
   */
  constructor(header, { session, runner, backendInfo }) {
    session.endWith(this);
    this.#header = header;
    this.#session = session;
    this.#runner = runner;
    this.#caches = new Caches(runner);
    this.backendInfo = Object.freeze(backendInfo);
    this.inputNames = header.inputs.map(({ name }) => name);
    this.outputNames = header.outputs.map(({ name }) => name);
    this.inputMetadata = header.inputs.map(({ name, type, shape }) => ({ name, isTensor: true, type, shape }));
  }

  /**
   * Runs take turns, since each must see the caches as the last has left them.
   * @param {Record<string, Tensor>} feeds
   */
  run(feeds) {
    const done = this.#last
      .then(() => this.#run(feeds))
      .catch((error) =>
        Promise.reject(error?.dimension ? this.#tooNarrow(error.dimension, error.size, "this run") : error),
      );
    this.#last = done.then(Boolean, Boolean); // which holds no output
    return "config" in this ? done.catch(failingOnUse) : done; // transformers.js gives its sessions a config.
  }

  async release() {
    this.#session.end(new DOMException("the session is released", "InvalidStateError"));
  }

  /** @param {Record<string, Tensor>} feeds */
  async #run(feeds) {
    this.#session.signal.throwIfAborted();
    const runner = this.#runner;
    for (const input of this.#header.inputs) this.#check(input, feeds[input.name]);
    const inputs = runner.plan.inputs.map((port) => {
      const { data, dims } = /** @type {Tensor} */ (feeds[port.name]);
      return checkedInput({ data, shape: dims }, port, { open: true, takesGpuBuffers: false });
    });
    const cache = await this.#caches.holding(feeds);
    const results = await runner.run({ inputs, kept: new Map(), states: cache.states });
    const outputs = this.#header.outputs.flatMap(({ name, type }) => {
      const result = results.get(name);
      return result ? [[name, new Tensor(type, result.data, result.shape)]] : [];
    });
    return Object.fromEntries([...outputs, ...this.#caches.outputs(cache, feeds)]);
  }

  /**
   * @param {import("./package.js").Input} input
   * @param {Tensor | undefined} tensor
   */
  #check({ name, type, extents, value }, tensor) {
    const title = `input ${JSON.stringify(name)}`;
    if (tensor?.type !== type) throw new TypeError(`${title} must be a tensor of ${type}, not ${tensor?.type}`);
    if (value !== undefined && String(Array.from(tensor.data, Number)) !== String(value)) {
      throw new RangeError(
        `${this.#header.file} was exported with ${title} as ${value}, but this run has ${tensor.data}: ` +
          `export it again with --value '${name}=${tensor.data}'`,
      );
    }
    if (!tensor.size && this.#runner.plan.states.some((state) => state.name === name)) return;
    for (const [axis, size] of tensor.dims.entries()) {
      const extent = extents[axis];
      if (extent && (size < extent.low || size > extent.high)) throw this.#tooNarrow(extent.name, size, title);
    }
  }

  /**
   * @param {string} name
   * @param {number} size
   * @param {string} subject
   */
  #tooNarrow(name, size, subject) {
    const extents = this.#header.inputs.flatMap((input) => input.extents);
    const { low = size, high = size } = extents.find((each) => each?.name === name) ?? {};
    return new RangeError(
      `${this.#header.file} was exported for a ${name} of ${low}..${high}, but ${subject} needs ${size}: ` +
        `export it again with --dim '${name}=${Math.min(low, size)}..${Math.max(high, size)}', or wider`,
    );
  }
}
