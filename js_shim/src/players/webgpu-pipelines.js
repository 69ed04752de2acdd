// A device's compute pipelines: those of the latest shaders, and one that copies.

import { scoped } from "./webgpu-scopes.js";

/**
 * @typedef {{code: string, bindings: GPUBufferBindingType[]}} Shader
 * @typedef {{pipeline: GPUComputePipeline, layout: GPUBindGroupLayout}} Compiled
 */

const COMPUTE = 0x4; // GPUShaderStage
const MOST_KEPT = 256;

// An application's buffer may have STORAGE usage alone, which no copy command takes.
const COPY_SHADER = `
  @group(0) @binding(0) var<storage> source: array<u32>;
  @group(0) @binding(1) var<storage, read_write> destination: array<u32>;
  @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&destination) { destination[id.x] = source[id.x]; }
  }`;
const COPIED_AT_ONCE = 2 ** 23; // bytes, which take half of the workgroups that any device allows

export class Pipelines {
  #device;
  /** @type {Map<string, Promise<Compiled>>} By their code, the least recently used first. */
  #kept = new Map();
  /** @type {GPUComputePipeline | undefined} */
  #copier;

  /** @param {GPUDevice} device */
  constructor(device) {
    this.#device = device;
  }

  /** @param {Shader} shader */
  compile(shader) {
    const { code } = shader;
    const compiled = this.#kept.get(code) ?? this.#create(shader);
    this.#kept.delete(code);
    this.#kept.set(code, compiled);
    compiled.catch(() => this.#kept.delete(code));
    for (const oldest of this.#kept.keys()) {
      if (this.#kept.size <= MOST_KEPT) break;
      this.#kept.delete(oldest);
    }
    return compiled;
  }

  clear() {
    this.#kept.clear();
  }

  /**
   * Submits a copy of the first bytes. The caller has opened the error scopes.
   * @param {GPUBuffer[]} buffers the source and the destination
   * @param {number} size
   */
  copy(buffers, size) {
    const device = this.#device;
    this.#copier ??= device.createComputePipeline({
      layout: "auto",
      compute: { module: device.createShaderModule({ code: COPY_SHADER }), entryPoint: "main" },
    });
    const encoder = device.createCommandEncoder();
    const pass = encoder.beginComputePass();
    pass.setPipeline(this.#copier);
    for (let offset = 0; offset < size; offset += COPIED_AT_ONCE) {
      const words = Math.ceil(Math.min(size - offset, COPIED_AT_ONCE) / 4);
      const entries = buffers.map((buffer, binding) => ({ binding, resource: { buffer, offset, size: 4 * words } }));
      pass.setBindGroup(0, device.createBindGroup({ layout: this.#copier.getBindGroupLayout(0), entries }));
      pass.dispatchWorkgroups(Math.ceil(words / 64));
    }
    pass.end();
    device.queue.submit([encoder.finish()]);
  }

  /**
   * @param {Shader} shader
   * @returns {Promise<Compiled>}
   */
  #create({ code, bindings }) {
    const device = this.#device;
    return new Promise((resolve, reject) => {
      /** @type {Promise<Compiled> | undefined} */
      let pending;
      scoped(device, () => {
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
}
