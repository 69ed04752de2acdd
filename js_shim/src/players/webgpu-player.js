// Plays a routine on a page's WebGPU. It makes no decisions.

import { describe, ownDevices } from "./webgpu-adapter.js";
import { Backlog } from "./webgpu-backlog.js";
import { Pipelines } from "./webgpu-pipelines.js";
import { scoped } from "./webgpu-scopes.js";

const MAP_READ = 0x1; // GPUMapMode
// GPUBufferUsage
const STORAGE = 0x80 | 0x04 | 0x08; // STORAGE | COPY_SRC | COPY_DST
const UNIFORM = 0x40 | 0x08; // UNIFORM | COPY_DST
const STAGING = 0x01 | 0x08; // MAP_READ | COPY_DST

// A model's weights go to the device a few megabytes at a time, so that the page keeps its thread.
const PIECE = 2 ** 22;
const SMALL = 2 ** 16; // bytes that do not wait their turn
const IDLE_STAGING = 4; // read-back buffers kept for reuse
// Firefox looks for finished work at each submit, and otherwise only every 100 ms.
const NEEDS_NUDGES = globalThis.navigator?.userAgent?.includes("Firefox/");

/**
 * @typedef {import("./player.d.ts").Player<string>} Player its code is a list of shaders, as JSON
 * @typedef {import("./player.d.ts").Step} Step
 * @typedef {import("./player.d.ts").Copy} Copy
 * @typedef {import("./webgpu-pipelines.js").Shader} Shader
 * @typedef {import("./webgpu-pipelines.js").Compiled} Compiled
 * @typedef {Step & Compiled & {group?: GPUBindGroup}} Loaded
 * @typedef {{steps: Loaded[], buffers: GPUBuffer[]}} Program
 */

/** @param {Loaded[]} steps */
function submits(steps) {
  const starts = [...steps.keys()].filter((number) => !number || steps[number]?.submits);
  return starts.map((start, number) => steps.slice(start, starts[number + 1]));
}

/** @param {Loaded[]} steps of a submit. A stored step has no estimate. */
const workOf = (steps) => steps.reduce((sum, step) => sum + (step.work ?? 0), 0);

/** @implements {Player} */
export class WebGpuPlayer {
  /** @type {Map<number, GPUBuffer>} Each buffer, and each program's parameters. */
  #buffers = new Map();
  /** @type {Map<number, Program>} */
  #programs = new Map();
  /** @type {GPUBuffer[]} */
  #staging = [];
  /** @type {(message: string | undefined) => void} */
  #check = () => {};
  /** @type {string | undefined} */
  #failure;
  /** @type {GPUBuffer | undefined} */
  #witness;
  #mostIdle = IDLE_STAGING;
  /** Bytes that the device has not yet confirmed. */
  #uploading = 0;
  /** @type {Promise<string | undefined> | undefined} */
  #latestUpload;
  /** How many calls wait for the device to catch up. */
  #waiting = 0;
  /** @type {ReturnType<typeof setInterval> | undefined} */
  #nudging;
  #backlog;
  #pipelines;

  /** @param {GPUDevice} device */
  constructor(device) {
    this.device = device;
    this.#pipelines = new Pipelines(device);
    this.adapter = describe(device.adapterInfo);
    this.packedDots = Boolean(globalThis.navigator?.gpu?.wgslLanguageFeatures?.has("packed_4x8_integer_dot_product"));
    const kind = this.adapter.software ? "software" : "hardware";
    this.#backlog = new Backlog(ownDevices.has(device) ? kind : "shared", () => this.#idle());
    /** @type {Promise<string>} */
    this.failed = new Promise((resolve) => {
      this.#check = (message) => {
        this.#failure ??= message;
        if (message) resolve(message);
      };
    });
    device.lost.then((info) => this.#check(`the GPUDevice was lost (${info.message || info.reason})`));
  }

  /** @type {Player["create"]} */
  async create(number, size, data) {
    if (!data || data.length < SMALL) return this.#allocate(number, size, STORAGE, data);
    const allocated = this.#allocate(number, size, STORAGE);
    let error;
    for (let start = 0; start < data.length && !error; start += PIECE) {
      while (this.#uploading >= PIECE) await this.#latestUpload;
      const piece = data.subarray(start, start + PIECE);
      this.#uploading += piece.length;
      this.#latestUpload = scoped(this.device, () => this.#upload(this.#buffer(number), piece, start)).finally(() => {
        this.#uploading -= piece.length;
      });
      error = await this.#latestUpload;
    }
    return (await allocated) ?? error;
  }

  /** @type {Player["write"]} */
  write(buffer, data, offset) {
    const held = this.#backlog.isEmpty ? data : data.slice();
    this.#inTurn([buffer], () => this.#upload(this.#buffer(buffer), held, offset)).then(this.#check);
  }

  /** @type {Player["read"]} */
  read(buffer, size) {
    return this.#backlog.add(() => this.#read(buffer, size));
  }

  /**
   * The copy takes its place on the timeline now, before it is known whether there was room for it.
   * @type {Player["read"]}
   */
  async #read(buffer, size) {
    const source = this.#buffer(buffer);
    const padded = Math.ceil(size / 4) * 4;
    let staging = this.#staging.find((idle) => idle.size === padded);
    this.#staging = this.#staging.filter((idle) => idle !== staging);
    /** @type {Promise<string | undefined> | undefined} */
    let mapping;
    const invalid = await scoped(this.device, () => {
      staging ??= this.device.createBuffer({ size: padded, usage: STAGING });
      const encoder = this.device.createCommandEncoder();
      encoder.copyBufferToBuffer(source, 0, staging, 0, staging.size);
      this.device.queue.submit([encoder.finish()]);
      mapping = this.#promptly(staging.mapAsync(MAP_READ).catch(String));
    });
    const failure = (await mapping) ?? this.#failure;
    if (invalid || failure || !staging) return invalid ? undefined : failure;
    try {
      return new Uint8Array(staging.getMappedRange().slice(0, size));
    } catch (error) {
      return String(error);
    } finally {
      staging.unmap();
      if (this.#staging.push(staging) > this.#mostIdle) this.#staging.shift()?.destroy();
    }
  }

  /** @type {NonNullable<Player["expect"]>} */
  expect(shader) {
    this.#pipelines.compile(JSON.parse(shader));
  }

  /** @type {Player["load"]} */
  async load(program, code, json, parameters, numbers) {
    /** @type {[Shader[], Step[]]} */
    const [shaders, plain] = [JSON.parse(code), JSON.parse(json)];
    const buffers = numbers.map((number) => this.#buffer(number));
    const [noRoom, compiled] = await Promise.all([
      this.#allocate(program, parameters.length, UNIFORM, parameters),
      Promise.allSettled(shaders.map((shader) => this.#pipelines.compile(shader))),
    ]);
    /** @type {Loaded[]} */
    const steps = [];
    let error = noRoom && "memory";
    for (const step of plain) {
      const outcome = compiled[step.kernel];
      if (outcome?.status === "fulfilled") steps.push({ ...step, ...outcome.value });
      else error ??= `the shader of ${step.operators.join(", ")} did not compile: ${outcome?.reason.message}`;
    }
    error ??= await scoped(this.device, () => {
      for (const step of steps) {
        const fixed = step.bindings.every(([number]) => number < buffers.length);
        if (fixed) step.group = this.#bind(step, program, buffers);
      }
    });
    if (error) this.free(program);
    else this.#programs.set(program, { steps, buffers });
    return error;
  }

  /** @type {Player["run"]} */
  run(program, tensors, only) {
    this.attempt(program, tensors, only).then(this.#check);
  }

  /** @type {Player["runStaged"]} */
  runStaged(program, tensors, before, after) {
    this.#play(program, tensors, undefined, before, after).then(this.#check);
  }

  /** @type {NonNullable<Player["attempt"]>} */
  attempt(program, tensors, only) {
    return this.#play(program, tensors, only, [], []);
  }

  /**
   * @param {number} program
   * @param {(number | GPUBuffer)[]} tensors
   * @param {number | undefined} only
   * @param {Copy[]} before
   * @param {Copy[]} after
   */
  #play(program, tensors, only, before, after) {
    const { steps, buffers } = /** @type {Program} */ (this.#programs.get(program));
    const all = buffers.concat(tensors.map((each) => (typeof each === "number" ? this.#buffer(each) : each)));
    /** @type {(encoder: GPUCommandEncoder, copies: Copy[]) => void} */
    const copy = (encoder, copies) => {
      for (const [from, to, size] of copies) {
        encoder.copyBufferToBuffer(this.#buffer(from), 0, this.#buffer(to), 0, Math.ceil(size / 4) * 4);
      }
    };
    const parts = submits(only === undefined ? steps : steps.slice(only, only + 1));
    const outcomes = parts.map((submit) => {
      const isLast = submit === parts.at(-1);
      const encode = () => {
        const encoder = this.device.createCommandEncoder();
        if (submit === parts[0]) copy(encoder, before);
        const pass = encoder.beginComputePass();
        for (const step of submit) {
          pass.setPipeline(step.pipeline);
          pass.setBindGroup(0, step.group ?? this.#bind(step, program, all));
          pass.dispatchWorkgroups(...step.grid);
        }
        pass.end();
        if (isLast) copy(encoder, after);
        this.device.queue.submit([encoder.finish()]);
      };
      // The compiler cuts a run only where it is long.
      return this.#inTurn([program, ...tensors], encode, isLast ? workOf(submit) : Number.MAX_SAFE_INTEGER);
    });
    return Promise.all(outcomes).then((errors) => errors.find(Boolean));
  }

  /** @type {NonNullable<Player["copy"]>} */
  copy(from, to, size) {
    const buffers = [from, to].map((each) => (typeof each === "number" ? this.#buffer(each) : each));
    return this.#inTurn([from, to], () => this.#pipelines.copy(buffers, size));
  }

  finished() {
    return this.#backlog.add(() => this.#idle());
  }

  /** @type {Player["free"]} */
  free(number) {
    this.#backlog.add(async () => {
      const buffer = this.#buffers.get(number);
      // The prototype's, since a buffer that was lent has a `destroy` of its own.
      if (buffer) Object.getPrototypeOf(buffer).destroy.call(buffer);
      this.#buffers.delete(number);
      this.#programs.delete(number);
    });
  }

  /** @param {number[]} numbers of buffers and programs, whose writes and runs nobody wants any longer */
  abandon(numbers) {
    this.#backlog.abandon(new Set(numbers));
  }

  idleBytes() {
    return this.#staging.reduce((sum, { size }) => sum + size, 0);
  }

  purge() {
    for (const staging of this.#staging.splice(0)) staging.destroy();
  }

  /** Tells whether `device.destroy()` has run since the first call. It unmaps every buffer at once. */
  wasDestroyed() {
    if (this.#witness) return this.#witness.mapState === "unmapped";
    scoped(this.device, () => {
      this.#witness = this.device.createBuffer({ size: 4, usage: STAGING, mappedAtCreation: true });
    });
    return false;
  }

  /** A buffer that is lent stays the application's. */
  close() {
    this.abandon([...this.#buffers.keys()]);
    this.#mostIdle = 0; // for the reads that are still on their way
    this.purge();
    this.#pipelines.clear();
    for (const [number, buffer] of this.#buffers) if (!Object.hasOwn(buffer, "destroy")) this.free(number);
  }

  /**
   * @param {number} number
   * @param {() => void} giveBack may be called only once
   */
  lend(number, giveBack) {
    const buffer = this.#buffer(number);
    let lent = true;
    const destroy = () => {
      if (lent) giveBack();
      lent = false;
    };
    return Object.defineProperty(buffer, "destroy", { value: destroy, configurable: true, writable: true });
  }

  /** @param {number} number */
  #buffer(number) {
    return /** @type {GPUBuffer} */ (this.#buffers.get(number));
  }

  /**
   * @param {number} number
   * @param {number} size
   * @param {number} usage
   * @param {Uint8Array} [data]
   */
  #allocate(number, size, usage, data) {
    return scoped(this.device, () => {
      const buffer = this.device.createBuffer({ size: Math.ceil(size / 4) * 4, usage });
      this.#buffers.set(number, buffer);
      if (data) this.#upload(buffer, data);
    });
  }

  /**
   * Like `scoped`, but after all earlier calls.
   * @param {unknown[]} uses
   * @param {() => void} calls
   */
  #inTurn(uses, calls, work = 0) {
    return this.#backlog.add(() => scoped(this.device, calls), uses, work);
  }

  #idle() {
    return this.#promptly(this.device.queue.onSubmittedWorkDone().catch(String));
  }

  /**
   * Follows a wait for the device, and sees that it ends soon after the work does.
   * @template T
   * @param {Promise<T>} wait
   */
  #promptly(wait) {
    if (!NEEDS_NUDGES) return wait;
    if (!this.#waiting++) this.#nudging = setInterval(() => this.device.queue.submit([]), 1);
    return wait.finally(() => {
      if (!--this.#waiting) clearInterval(this.#nudging);
    });
  }

  /**
   * @param {GPUBuffer} buffer
   * @param {Uint8Array} data
   */
  #upload(buffer, data, offset = 0) {
    const whole = data.length - (data.length % 4);
    if (whole) this.device.queue.writeBuffer(buffer, offset, data, 0, whole);
    if (whole < data.length) {
      const tail = new Uint8Array(4);
      tail.set(data.subarray(whole));
      this.device.queue.writeBuffer(buffer, offset + whole, tail);
    }
  }

  /**
   * @param {Loaded} step
   * @param {number} program
   * @param {GPUBuffer[]} buffers
   */
  #bind({ layout, parameters, bindings }, program, buffers) {
    const resources = [
      { buffer: this.#buffer(program), offset: parameters[0], size: parameters[1] },
      ...bindings.map(([number, offset, size]) => ({
        buffer: /** @type {GPUBuffer} */ (buffers[number]),
        offset,
        size,
      })),
    ];
    return this.device.createBindGroup({
      layout,
      entries: resources.map((resource, binding) => ({ binding, resource })),
    });
  }
}
