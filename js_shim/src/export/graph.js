// What an export's `load()` resolves to.

import { checkBuffer, checkedInput, tagOf, titleOf } from "./tensors.js";

/** @typedef {import("../stored/format.d.ts").Port} Port */

export class ExportedGraph {
  #session;
  #runner;
  #states;

  /** @param {import("./loader.js").Loaded} loaded */
  constructor({ session, runner, backendInfo }) {
    const { inputs, outputs, dimensions } = runner.plan;
    session.endWith(this);
    this.#session = session;
    this.#runner = runner;
    this.#states = runner.newStates();
    this.backendInfo = Object.freeze(backendInfo);
    this.inputs = descriptors(inputs);
    this.outputs = descriptors(outputs);
    this.dimensions = Object.freeze(
      Object.fromEntries(dimensions.map(({ name, ...ends }) => [name, Object.freeze(ends)])),
    );
  }

  /**
   * @param {object} inputs
   * @param {object} outputs
   */
  async run(inputs, outputs = {}) {
    this.#session.signal.throwIfAborted();
    const runner = this.#runner;
    const { plan } = runner;
    const [given, kept] = [byName(inputs, "input"), byName(outputs, "output")];
    const missing = plan.inputs.find(({ name }) => !given.has(name));
    if (missing) throw new TypeError(`${titleOf(missing, "input")} is missing: the graph has ${namesOf(plan.inputs)}`);
    refuseUnknown(given, "input", plan.inputs, plan.unusedInputs);
    refuseUnknown(kept, "output", plan.outputs, []);
    const checked = plan.inputs.map((port) => checkedInput(given.get(port.name), port, runner));
    const taken = new Set(checked.map(({ data }) => data));
    for (const port of plan.outputs.filter(({ name }) => kept.has(name))) {
      const [buffer, title] = [kept.get(port.name), titleOf(port, "output")];
      checkBuffer(buffer, title, runner.takesGpuBuffers);
      if (taken.has(buffer)) throw new TypeError(`the buffer of ${title} is also an input or another output`);
      taken.add(buffer);
    }
    const results = await runner.run({ inputs: checked, kept, states: this.#states });
    return Object.fromEntries([...results].map(([name, result]) => [name, runner.open ? result : result.data]));
  }

  reset() {
    this.#session.signal.throwIfAborted();
    this.#runner.reset(this.#states);
  }

  destroy() {
    this.#session.end(new DOMException("the graph is destroyed", "InvalidStateError"));
  }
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
