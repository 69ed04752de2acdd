// ResNet-18's class activation map (Zhou et al., 2016), coloured in the graph so that it is ready to draw.

import { resnet } from "../shared/resnet.js";

/**
 * A graph from the input `pixels` to three outputs. `pixels` and `overlay` are RGBA, uint8 [side, side, 4];
 * `best` is an index into `classes`, int32 [1]; `probabilities` is float32 [1, classes.length].
 * @typedef {{graph: MLGraph, side: number, classes: string[]}} Network
 */

const COLD = [20, 14, 70, 205];
const HOT = [255, 90, 60, 0];

/**
 * @param {MLContext} context
 * @param {import("../shared/safetensors.js").Weights} weights
 * @param {number} side
 */
export function buildGraph(context, weights, side) {
  const builder = new MLGraphBuilder(context);
  const pixels = builder.input("pixels", { dataType: "uint8", shape: [side, side, 4] });
  const { features, classifier, probabilities } = resnet(builder, weights, pixels);
  const best = builder.argMax(probabilities, 1);

  // The best class's row of the classifier, applied to each place instead of to their mean.
  const row = builder.reshape(builder.gather(classifier, best), [1, Number(features.shape[1]), 1, 1]);
  const evidence = builder.relu(builder.reduceSum(builder.mul(features, row), { axes: [1], keepDimensions: true }));
  const peak = builder.clamp(builder.reduceMax(evidence), { minValue: 1e-6 });
  const smooth = builder.resample2d(builder.div(evidence, peak), { mode: "linear", sizes: [side, side] });
  const heat = builder.hardSigmoid(smooth, { alpha: 2, beta: -0.5 }); // More contrast.

  /** @param {number[]} rgba */
  const colour = (rgba) => builder.constant({ dataType: "float32", shape: [4] }, new Float32Array(rgba));
  const towardsHot = builder.mul(builder.reshape(heat, [side, side, 1]), builder.sub(colour(HOT), colour(COLD)));
  const overlay = builder.cast(builder.add(colour(COLD), towardsHot), "uint8");
  return builder.build({ overlay, best, probabilities });
}

/**
 * @param {Network} network
 * @param {(descriptor: MLTensorDescriptor) => Promise<MLTensor>} create
 */
export async function createTensors({ side, classes }, create) {
  return {
    pixels: await create({ dataType: "uint8", shape: [side, side, 4], writable: true }),
    overlay: await create({ dataType: "uint8", shape: [side, side, 4], readable: true }),
    best: await create({ dataType: "int32", shape: [1], readable: true }),
    probabilities: await create({ dataType: "float32", shape: [1, classes.length], readable: true }),
  };
}
