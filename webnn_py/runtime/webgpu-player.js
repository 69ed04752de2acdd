// Replays a Plan on a page's WebGPU, for browser.py. It makes no decisions.
//
// The device may be the application's own, so every call is inside error scopes that it closes before it returns.
// Promises never reject: a string is an error message.

const COMPUTE = 0x4; // GPUShaderStage
const MAP_READ = 0x1; // GPUMapMode
const CACHED_PIPELINES = 256;

/**
 * @typedef {{code: string, bindings: GPUBufferBindingType[]}} Shader
 * @typedef {{operators: string[], shader: number, bindings: [number, number, number][], workgroups: [number, number]}} Step
 * @typedef {{pipeline: GPUComputePipeline, layout: GPUBindGroupLayout}} Compiled
 * @typedef {Step & Compiled & {group?: GPUBindGroup}} Loaded
 * @typedef {{steps: Loaded[], buffers: GPUBuffer[]}} Program
 */

/** @param {GPUAdapterInfo | undefined} info */
function describe(info) {
  const words = [info?.vendor, info?.architecture, info?.device, info?.description].filter(Boolean);
  return { name: words.join(" ") || "an unnamed adapter", software: Boolean(info?.isFallbackAdapter) };
}

/** @param {GPUPowerPreference | undefined} powerPreference */
export async function requestAdapter(powerPreference) {
  const gpu = globalThis.navigator?.gpu;
  if (!gpu) return "this environment has no WebGPU";
  const adapter = await gpu.requestAdapter(powerPreference ? { powerPreference } : {}).catch(() => null);
  if (!adapter) return "there is no WebGPU adapter";
  /** @param {(keyof GPUSupportedLimits)[]} wanted */
  const open = (...wanted) => {
    const requiredLimits = Object.fromEntries(wanted.map((name) => [name, Number(adapter.limits[name])]));
    return adapter.requestDevice({ label: "webnn-py", requiredLimits }).catch(String);
  };
  return { ...describe(adapter.info), open };
}

export class Driver {
  /** @type {Map<string, Promise<Compiled>>} */
  #pipelines = new Map();
  /** @type {(message: string | undefined) => void} */
  #check = () => {};
  /** @type {string | undefined} */
  #failure;

  /** @param {GPUDevice} device */
  constructor(device) {
    this.device = device;
    this.adapter = describe(device.adapterInfo);
    /** Resolves when the device is lost, or when work that has no other way to report an error fails. */
    this.failed = new Promise((resolve) => {
      this.#check = (message) => {
        this.#failure ??= message;
        if (message) resolve(message);
      };
    });
    device.lost.then((info) => this.#check(`the GPUDevice was lost (${info.message || info.reason})`));
  }

  /**
   * @param {number} size
   * @param {number} usage
   * @param {Uint8Array | undefined} data
   */
  create(size, usage, data) {
    /** @type {GPUBuffer | undefined} */
    let buffer;
    const error = this.#scoped(() => {
      buffer = this.device.createBuffer({ size, usage });
      if (data) this.#upload(buffer, data);
    });
    return [buffer, error];
  }

  /**
   * @param {GPUBuffer} buffer
   * @param {Uint8Array} data
   */
  write(buffer, data) {
    this.#scoped(() => this.#upload(buffer, data)).then(this.#check);
  }

  /**
   * Resolves to the bytes; to nothing if `staging` was never allocated; or to why the mapping failed.
   * @param {GPUBuffer} buffer
   * @param {GPUBuffer} staging
   * @param {number} size
   */
  async read(buffer, staging, size) {
    /** @type {Promise<string | undefined> | undefined} */
    let mapping;
    const invalid = await this.#scoped(() => {
      const encoder = this.device.createCommandEncoder();
      encoder.copyBufferToBuffer(buffer, 0, staging, 0, staging.size);
      this.device.queue.submit([encoder.finish()]);
      mapping = staging.mapAsync(MAP_READ).catch(String);
    });
    const failure = (await mapping) ?? this.#failure;
    if (invalid || failure) return invalid ? undefined : failure;
    try {
      return new Uint8Array(staging.getMappedRange().slice(0, size));
    } catch (error) {
      return String(error);
    } finally {
      staging.unmap();
    }
  }

  /**
   * @param {string} json
   * @param {GPUBuffer[]} buffers
   * @returns {Promise<Program | string>}
   */
  async load(json, buffers) {
    /** @type {{shaders: Shader[], steps: Step[]}} */
    const plan = JSON.parse(json);
    const compiled = await Promise.allSettled(plan.shaders.map((shader) => this.#compile(shader)));
    /** @type {Loaded[]} */
    const steps = [];
    for (const step of plan.steps) {
      const outcome = compiled[step.shader];
      if (outcome?.status !== "fulfilled") {
        return `the shader of ${step.operators.join(", ")} did not compile: ${outcome?.reason.message}`;
      }
      steps.push({ ...step, ...outcome.value });
    }
    const error = await this.#scoped(() => {
      for (const step of steps) {
        if (step.bindings.every(([slot]) => slot < buffers.length)) step.group = this.#bind(step, buffers);
      }
    });
    return error ?? { steps, buffers };
  }

  /**
   * @param {Program} program
   * @param {number | undefined} only
   * @param {GPUBuffer[]} tensors
   */
  run(program, only, tensors) {
    const buffers = program.buffers.concat(tensors);
    this.#scoped(() => {
      const encoder = this.device.createCommandEncoder();
      const pass = encoder.beginComputePass();
      for (const step of only === undefined ? program.steps : program.steps.slice(only, only + 1)) {
        pass.setPipeline(step.pipeline);
        pass.setBindGroup(0, step.group ?? this.#bind(step, buffers));
        pass.dispatchWorkgroups(...step.workgroups);
      }
      pass.end();
      this.device.queue.submit([encoder.finish()]);
    }).then(this.#check);
  }

  finished() {
    return this.device.queue.onSubmittedWorkDone().catch(String);
  }

  /** @param {GPUBuffer | Program} handle */
  free(handle) {
    // The prototype's, since a buffer that was lent has a `destroy` of its own.
    Object.getPrototypeOf(handle).destroy?.call(handle);
  }

  /**
   * @param {GPUBuffer} buffer
   * @param {() => void} giveBack may be called only once
   */
  lend(buffer, giveBack) {
    let lent = true;
    const destroy = () => {
      if (lent) giveBack();
      lent = false;
    };
    return Object.defineProperty(buffer, "destroy", { value: destroy, configurable: true, writable: true });
  }

  /**
   * Runs WebGPU calls, and resolves to the message of an error that they caused.
   * @param {() => void} calls
   */
  async #scoped(calls) {
    /** @type {GPUErrorFilter[]} */
    const filters = ["validation", "internal", "out-of-memory"];
    for (const filter of filters) this.device.pushErrorScope(filter);
    let thrown;
    try {
      calls();
    } catch (error) {
      thrown = String(error);
    }
    const errors = await Promise.all(filters.map(() => this.device.popErrorScope().catch(() => null)));
    return thrown ?? errors.find(Boolean)?.message;
  }

  /**
   * @param {GPUBuffer} buffer
   * @param {Uint8Array} data
   */
  #upload(buffer, data) {
    const whole = data.length - (data.length % 4);
    if (whole) this.device.queue.writeBuffer(buffer, 0, data, 0, whole);
    if (whole < data.length) {
      const tail = new Uint8Array(4);
      tail.set(data.subarray(whole));
      this.device.queue.writeBuffer(buffer, whole, tail);
    }
  }

  /** @param {Shader} shader */
  #compile({ code, bindings }) {
    const compiled = this.#pipelines.get(code) ?? this.#createPipeline(code, bindings);
    this.#pipelines.delete(code);
    this.#pipelines.set(code, compiled);
    compiled.catch(() => this.#pipelines.delete(code));
    for (const oldest of this.#pipelines.keys()) {
      if (this.#pipelines.size <= CACHED_PIPELINES) break;
      this.#pipelines.delete(oldest);
    }
    return compiled;
  }

  /**
   * @param {string} code
   * @param {GPUBufferBindingType[]} bindings
   * @returns {Promise<Compiled>}
   */
  #createPipeline(code, bindings) {
    const { device } = this;
    return new Promise((resolve, reject) => {
      /** @type {Promise<Compiled> | undefined} */
      let pending;
      this.#scoped(() => {
        const entries = bindings.map((type, binding) => ({ binding, visibility: COMPUTE, buffer: { type } }));
        const layout = device.createBindGroupLayout({ entries });
        const compute = { module: device.createShaderModule({ code }), entryPoint: "main" };
        const whole = device.createPipelineLayout({ bindGroupLayouts: [layout] });
        pending = device
          .createComputePipelineAsync({ layout: whole, compute })
          .then((pipeline) => ({ pipeline, layout }));
        pending.catch(() => {}); // The scope's message, if there is one, says more.
      }).then((error) => (error || !pending ? reject(new Error(error)) : resolve(pending)));
    });
  }

  /**
   * @param {Loaded} step
   * @param {GPUBuffer[]} buffers
   */
  #bind({ layout, bindings }, buffers) {
    const entries = bindings.map(([slot, offset, size], binding) => ({
      binding,
      resource: { buffer: /** @type {GPUBuffer} */ (buffers[slot]), offset, size },
    }));
    return this.device.createBindGroup({ layout, entries });
  }
}
