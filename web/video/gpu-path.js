// A frame's way from its source to the canvas on one GPUDevice: a compute pass, the graph, a render pass.
// The passes use the tensors' own buffers, and the queue alone keeps the three in order.

import { siteFile } from "../shared/files.js";
import { sizeOf } from "../shared/pictures.js";
import { CAPTION, captionSheet } from "./captions.js";
import { createTensors } from "./network.js";

/** @typedef {import("../shared/pictures.js").Picture} Picture */

/**
 * @param {MLContext} context made from `device`
 * @param {GPUDevice} device
 * @param {import("./network.js").Network} network
 * @param {HTMLCanvasElement} canvas
 * @param {AbortSignal} signal
 * @returns {Promise<import("./player.js").Path>}
 */
export async function gpuPath(context, device, network, canvas, signal) {
  const screen = canvas.getContext("webgpu");
  if (!(screen instanceof GPUCanvasContext)) throw new Error("This browser gave the page no WebGPU canvas.");
  const format = navigator.gpu.getPreferredCanvasFormat();
  screen.configure({ device, format });
  const { graph, side, classes } = network;
  const { shrink, compose } = await createPipelines(device, side, format, signal);
  const { pixels, ...outputs } = await createTensors(network, (descriptor) =>
    context.createExportableTensor(descriptor, device),
  );
  const bilinear = device.createSampler({ magFilter: "linear", minFilter: "linear" });
  const captions = upload(device, captionSheet(classes)).createView();
  /** @type {GPUTexture | undefined} */
  let frame;

  /**
   * Borrows tensors' buffers for one pass. `destroy()` gives a buffer back; it frees nothing.
   * @param {GPUPipelineBase} pipeline
   * @param {GPUBindingResource[]} resources the first bindings; the tensors follow
   * @param {MLTensor[]} tensors
   * @param {(encoder: GPUCommandEncoder, group: GPUBindGroup) => void} encode
   */
  function submit(pipeline, resources, tensors, encode) {
    const buffers = tensors.map((tensor) => context.exportToGPU(tensor));
    const bound = [...resources, ...buffers.map((buffer) => ({ buffer }))];
    const entries = bound.map((resource, binding) => ({ binding, resource }));
    const encoder = device.createCommandEncoder();
    encode(encoder, device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries }));
    device.queue.submit([encoder.finish()]);
    for (const buffer of buffers) buffer.destroy();
  }

  return {
    description: "A compute pass, the graph and a render pass share their buffers. Nothing is read back.",
    probabilities: outputs.probabilities,
    async draw(picture) {
      frame = upload(device, picture, frame);
      const video = [frame.createView(), bilinear];
      submit(shrink, video, [pixels], (encoder, group) => {
        const pass = encoder.beginComputePass();
        pass.setPipeline(shrink);
        pass.setBindGroup(0, group);
        pass.dispatchWorkgroups(Math.ceil(side / 8), Math.ceil(side / 8));
        pass.end();
      });
      context.dispatch(graph, { pixels }, outputs);
      submit(compose, [...video, captions], [outputs.overlay, outputs.best], (encoder, group) => {
        const view = screen.getCurrentTexture().createView();
        const pass = encoder.beginRenderPass({ colorAttachments: [{ view, loadOp: "clear", storeOp: "store" }] });
        pass.setPipeline(compose);
        pass.setBindGroup(0, group);
        pass.draw(3);
        pass.end();
      });
      await device.queue.onSubmittedWorkDone(); // Only so that frames do not pile up behind a slow GPU.
    },
  };
}

/**
 * @param {GPUDevice} device
 * @param {number} side
 * @param {GPUTextureFormat} format
 * @param {AbortSignal} signal
 */
async function createPipelines(device, side, format, signal) {
  /** @param {string} name */
  const shader = (name) =>
    siteFile(`video/${name}`, signal, async (file) => {
      const module = device.createShaderModule({ code: await file.text() });
      const flaw = (await module.getCompilationInfo()).messages.find(({ type }) => type === "error");
      if (flaw) throw new Error(flaw.message);
      return module;
    });
  const [before, after] = await Promise.all([shader("shrink.wgsl"), shader("compose.wgsl")]);
  const caption = { caption_width: CAPTION.width, caption_height: CAPTION.height, caption_margin: CAPTION.margin };
  return {
    shrink: await device.createComputePipelineAsync({
      layout: "auto",
      compute: { module: before, constants: { side } },
    }),
    compose: await device.createRenderPipelineAsync({
      layout: "auto",
      vertex: { module: after },
      fragment: { module: after, constants: { side, ...caption }, targets: [{ format }] },
    }),
  };
}

/**
 * Copies a picture into `texture`, or into a new one if that is of another size.
 * @param {GPUDevice} device
 * @param {Picture} source
 * @param {GPUTexture} [texture]
 */
function upload(device, source, texture) {
  const size = sizeOf(source);
  if (texture?.width !== size[0] || texture.height !== size[1]) {
    texture?.destroy();
    const { TEXTURE_BINDING, COPY_DST, RENDER_ATTACHMENT } = GPUTextureUsage;
    texture = device.createTexture({
      size,
      format: "rgba8unorm",
      usage: TEXTURE_BINDING | COPY_DST | RENDER_ATTACHMENT,
    });
  }
  device.queue.copyExternalImageToTexture({ source }, { texture }, size);
  return texture;
}
