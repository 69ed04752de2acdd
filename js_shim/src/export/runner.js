// Plays a loaded graph's runs in the order of their calls, each with the set of states that it is given.

import { allOf } from "./session.js";
import { Sizes } from "./sizes.js";
import { States } from "./states.js";
import { arrayOf, byteLength, checkRoom, titleOf } from "./tensors.js";

/**
 * @typedef {import("../stored/format.d.ts").Port<number>} Result an output, at a run's sizes
 * @typedef {import("./tensors.js").Given} Given
 * @typedef {{inputs: Given[], kept: Map<string, GPUBuffer>, states: States}} Request
 * @typedef {{sizes: Sizes, results: Map<string, Result>, run: import("../stored/format.d.ts").Run}} Choice
 * @typedef {Map<string, {data: ArrayBufferView | GPUBuffer, shape: number[]}>} Outputs
 * @typedef {{outputs: Promise<Outputs>, undecided?: Promise<unknown>}} Started no run may follow while `undecided`
 */

const SIZES = ""; // the input that takes a stage's `sizes`

export class Runner {
  #session;
  #programs;
  #waiting = 0;
  /** @type {Promise<unknown>} */
  #last = Promise.resolve();

  /**
   * @param {import("./session.js").Session} session
   * @param {import("../stored/format.d.ts").Plan} plan
   * @param {import("./programs.js").Programs} programs
   * @param {boolean} takesGpuBuffers
   */
  constructor(session, plan, programs, takesGpuBuffers) {
    this.#session = session;
    this.#programs = programs;
    this.plan = plan;
    this.takesGpuBuffers = takesGpuBuffers;
    /** Whether the export has a range. */
    this.open = plan.dimensions.length > 0;
  }

  newStates() {
    return new States(this.#session, this.plan.states);
  }

  /**
   * Takes effect after the runs that have been asked for, and before any others.
   * @param {States} states
   */
  reset(states) {
    if (this.#waiting) this.#inTurn(() => states.reset());
    else states.reset();
  }

  /**
   * Takes the inputs before it returns. Unless something must be waited for, the work is on the device by then too.
   * @param {Request} request
   * @returns {Promise<Outputs>}
   */
  run(request) {
    if (!this.#waiting) {
      const choice = this.#choose(request);
      const program = this.#programs.loaded(choice.run);
      const bound = program && request.states.bind(program.stage, choice.sizes);
      if (program && bound?.lacking.length === 0 && !risksStates(request, program)) {
        const { outputs, undecided } = this.#start(request, choice, program, bound);
        if (undecided) this.#inTurn(() => undecided);
        return this.#session.unlessEnded(outputs);
      }
    }
    const copy = (/** @type {Given} */ input) =>
      input.data instanceof Uint8Array ? { ...input, data: input.data.slice() } : input;
    const held = { ...request, inputs: request.inputs.map(copy) };
    return this.#session.unlessEnded(this.#inTurn(() => this.#prepareAndStart(held)).then(({ outputs }) => outputs));
  }

  /**
   * @template T
   * @param {() => T | Promise<T>} work
   */
  #inTurn(work) {
    this.#waiting++;
    const done = this.#last.then(work).finally(() => this.#waiting--);
    this.#last = done.catch(() => {});
    return done;
  }

  /** @param {Request} request */
  async #prepareAndStart(request) {
    const choice = this.#choose(request);
    const program = this.#programs.loaded(choice.run) ?? (await this.#programs.load(choice.run));
    const bind = () => request.states.bind(program.stage, choice.sizes);
    await allOf(bind().lacking.map((allocate) => allocate()));
    if (risksStates(request, program)) await this.#tryBuffers(request, program);
    const started = this.#start(request, choice, program, bind());
    started.outputs.catch(() => {}); // It is reported once this has returned.
    await started.undecided;
    return started;
  }

  /**
   * Has the device read a word of each of the application's buffers, into one that the run will overwrite.
   * @param {Request} request
   * @param {import("./programs.js").Program} program
   */
  async #tryBuffers({ inputs, kept }, program) {
    const pairs = [
      ...inputs.map(({ port, data }) => /** @type {const} */ ([data, program.inputs.get(port.name)])),
      ...[...kept].map(([name, buffer]) => /** @type {const} */ ([buffer, program.outputs.get(name)])),
    ];
    const { player } = this.#session;
    const tries = pairs.map(([from, to]) => (to && "usage" in from && from.size ? player.copy?.(from, to, 4) : ""));
    throwIfRefused(await Promise.all(tries));
  }

  /**
   * Changes nothing, so a run that is refused here has lost nothing.
   * @param {Request} request
   * @returns {Choice}
   */
  #choose({ inputs, kept, states }) {
    const sizes = new Sizes(this.plan.dimensions);
    states.measure(sizes);
    for (const { port, title, shape, data } of inputs) {
      sizes.take(port.shape, shape, title);
      if (port.flag) sizes.takeFlag(port.flag, Boolean(/** @type {Uint8Array} */ (data)[0]), title);
    }
    const chosen = sizes.first(this.plan.cases);
    if ("refusal" in chosen) return sizes.refuse(chosen.refusal);
    const results = new Map(
      chosen.outputs.map((port) => [port.name, { ...port, shape: port.shape.map(sizes.evaluate) }]),
    );
    states.checkRoom(results);
    for (const [name, buffer] of kept) checkRoom(buffer, /** @type {Result} */ (results.get(name)), "output");
    return { sizes, results, run: sizes.first(chosen.runs) };
  }

  /**
   * @param {Request} request
   * @param {Choice} choice
   * @param {import("./programs.js").Program} program
   * @param {ReturnType<States["bind"]>} bound
   * @returns {Started}
   */
  #start(request, { sizes, results }, program, bound) {
    const { player } = this.#session;
    const { stage } = program;
    const live = new Uint8Array(Int32Array.from(stage.sizes, sizes.evaluate).buffer);
    if (live.length) player.write(Number(program.inputs.get(SIZES)), live);
    const refusals = this.#play(request, results, program, bound);

    const read = (/** @type {Result} */ port) => this.#read(port, Number(program.outputs.get(port.name)));
    const checks = [...results.values()].filter(({ errors }) => errors);
    const faults = checks.map(async (port) => faultOf(port, await read(port)));
    const verdict = Promise.all([Promise.all(refusals), Promise.all(faults)]).then(([errors, messages]) => {
      throwIfRefused(errors);
      const message = messages.find(Boolean);
      if (message) throw new RangeError(message);
    });
    const pairs = this.plan.outputs.map(async ({ name }) => {
      const port = /** @type {Result} */ (results.get(name));
      return /** @type {const} */ ([name, { data: request.kept.get(name) ?? (await read(port)), shape: port.shape }]);
    });

    const advance = () => request.states.advance(bound.outputs, results);
    const mayBeRefused = this.plan.states.length > 0 && (checks.length > 0 || hasGpuBuffers(request));
    const undecided = mayBeRefused ? verdict.then(advance, () => {}) : void advance();
    return { outputs: Promise.all([verdict, Promise.all(pairs)]).then(([, all]) => new Map(all)), undecided };
  }

  /**
   * Enqueues a run, and returns promises of why the device refused the application's buffers, if it did.
   * A stage with open sizes may touch a buffer past its live elements, so there those buffers are copied.
   * @param {Request} request
   * @param {Choice["results"]} results
   * @param {import("./programs.js").Program} program
   * @param {ReturnType<States["bind"]>} bound
   */
  #play({ inputs, kept }, results, program, bound) {
    const { player } = this.#session;
    const refusals = [];
    /** @type {[Map<string, GPUBuffer>, Map<string, GPUBuffer>]} */
    const [direct, directResults] = [new Map(), this.open ? new Map() : kept];
    for (const { port, data, shape } of inputs) {
      const own = program.inputs.get(port.name);
      if (!own) continue; // This case does not read it.
      if (data instanceof Uint8Array) player.write(own, data);
      else if (this.open) refusals.push(player.copy?.(data, own, byteLength({ ...port, shape })));
      else direct.set(port.name, data);
    }
    const tensors = [
      ...program.stage.inputs.map(({ name }) => direct.get(name) ?? program.inputs.get(name) ?? bound.inputs.get(name)),
      ...program.stage.outputs.map(
        ({ name }) => directResults.get(name) ?? program.outputs.get(name) ?? bound.outputs.get(name),
      ),
    ];
    if (this.takesGpuBuffers) refusals.push(player.attempt?.(program.number, /** @type {number[]} */ (tensors)));
    else player.run(program.number, /** @type {number[]} */ (tensors));
    for (const [name, buffer] of this.open ? kept : []) {
      const own = program.outputs.get(name);
      if (own) refusals.push(player.copy?.(own, buffer, byteLength(/** @type {Result} */ (results.get(name)))));
    }
    return refusals;
  }

  /**
   * @param {Result} port
   * @param {number} buffer
   */
  async #read(port, buffer) {
    const size = byteLength(port);
    const bytes = size ? await this.#session.player.read(buffer, size) : new Uint8Array();
    const title = titleOf(port, "output");
    if (typeof bytes === "string") throw new DOMException(`${title} could not be read: ${bytes}`, "InvalidStateError");
    if (!bytes) throw new DOMException(`out of memory: there is no room to read ${title}`, "UnknownError");
    return arrayOf(port, bytes);
  }
}

/** @param {Request} request */
function hasGpuBuffers({ inputs, kept }) {
  return kept.size > 0 || inputs.some(({ data }) => !(data instanceof Uint8Array));
}

/**
 * WebGPU tells that it has refused a buffer only when the rest of the run is under way.
 * @param {Request} request
 * @param {import("./programs.js").Program} program
 */
function risksStates(request, { stage }) {
  return stage.inPlace.length > 0 && hasGpuBuffers(request);
}

/** @param {(string | undefined)[]} errors */
function throwIfRefused(errors) {
  const error = errors.find(Boolean);
  if (error) throw new DOMException(`WebGPU refused the run: ${error}`, "OperationError");
}

/**
 * Returns the message of the error that a run reports in this output, if it reports one.
 * @param {Result} port
 * @param {Int32Array} value
 */
function faultOf(port, [number]) {
  return number ? (port.errors?.[number - 1] ?? `${titleOf(port, "output")} is ${number}`) : undefined;
}
