// The same picture without WebGPU: 2D canvases, with a copy into the graph and copies out of it.

import { element, painter } from "../shared/dom.js";
import { drawSquare, squarePixels } from "../shared/pictures.js";
import { CAPTION, drawCaption } from "./captions.js";
import { createTensors } from "./network.js";

/**
 * @param {MLContext} context
 * @param {import("./network.js").Network} network
 * @param {HTMLCanvasElement} canvas
 * @returns {Promise<import("./player.js").Path>}
 */
export async function cpuPath(context, network, canvas) {
  const { graph, side, classes } = network;
  const { pixels, ...outputs } = await createTensors(network, (descriptor) => context.createTensor(descriptor));
  const screen = painter(canvas);
  const frame = painter(element("canvas", { width: canvas.width, height: canvas.height }));
  const overlay = painter(element("canvas", { width: side, height: side }));
  const tints = new ImageData(side, side);

  return {
    description: "On the CPU, each frame is copied into a tensor, and each result is read back.",
    probabilities: outputs.probabilities,
    async draw(picture) {
      drawSquare(frame, picture); // A video moves on while the graph runs.
      context.writeTensor(pixels, squarePixels(frame.canvas, side));
      context.dispatch(graph, { pixels }, outputs);
      await context.readTensor(outputs.overlay, tints.data);
      const [best = 0] = new Int32Array(await context.readTensor(outputs.best));
      overlay.putImageData(tints, 0, 0);
      for (const layer of [frame, overlay]) screen.drawImage(layer.canvas, 0, 0, canvas.width, canvas.height);
      drawCaption(screen, String(classes[best]), CAPTION.margin, CAPTION.margin);
    },
  };
}
