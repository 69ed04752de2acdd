// ResNet-18 as WebNN calls, from RGBA pixels to ImageNet's thousand classes.

import { readJson, siteFile } from "./files.js";
import { modelFile } from "./models.js";
import { readSafetensors } from "./safetensors.js";

const MODEL = "timm/resnet18.a1_in1k";
// Those of the pictures that it was trained on.
const MEAN = [0.485, 0.456, 0.406];
const DEVIATION = [0.229, 0.224, 0.225];

/** @param {AbortSignal} signal */
export async function loadResnet(signal) {
  /** @type {string[]} */
  const classes = await siteFile("vendor/imagenet.json", signal, readJson);
  const file = await modelFile(MODEL, "model.safetensors", signal);
  return { classes, weights: readSafetensors(await file.arrayBuffer()) };
}

/**
 * @param {MLGraphBuilder} builder
 * @param {import("./safetensors.js").Weights} weights
 * @param {MLOperand} pixels uint8, [height, width, 4]
 */
export function resnet(builder, weights, pixels) {
  /** @param {string} name */
  function weight(name) {
    const { shape, values } = weights(name);
    return builder.constant({ dataType: "float32", shape }, values);
  }

  /** @type {(x: MLOperand, conv: string, norm: string, stride: number) => MLOperand} */
  function convolve(x, conv, norm, stride) {
    const filter = weight(`${conv}.weight`);
    const padding = Array(4).fill(Math.floor(Number(filter.shape[3]) / 2));
    const y = builder.conv2d(x, filter, { padding, strides: [stride, stride], label: conv });
    return builder.batchNormalization(y, weight(`${norm}.running_mean`), weight(`${norm}.running_var`), {
      scale: weight(`${norm}.weight`),
      bias: weight(`${norm}.bias`),
    });
  }

  /** @type {(x: MLOperand, name: string, stride: number) => MLOperand} */
  function block(x, name, stride) {
    const y = builder.relu(convolve(x, `${name}.conv1`, `${name}.bn1`, stride));
    const shortcut = stride > 1 ? convolve(x, `${name}.downsample.0`, `${name}.downsample.1`, stride) : x;
    return builder.relu(builder.add(convolve(y, `${name}.conv2`, `${name}.bn2`, 1), shortcut));
  }

  const stem = builder.relu(convolve(standardize(builder, pixels), "conv1", "bn1", 2));
  let features = builder.maxPool2d(stem, {
    windowDimensions: [3, 3],
    padding: [1, 1, 1, 1],
    strides: [2, 2],
  });
  for (const stage of [1, 2, 3, 4]) {
    features = block(block(features, `layer${stage}.0`, stage > 1 ? 2 : 1), `layer${stage}.1`, 1);
  }
  const classifier = weight("fc.weight");
  const pooled = builder.reduceMean(features, { axes: [2, 3] });
  const logits = builder.gemm(pooled, classifier, { c: weight("fc.bias"), bTranspose: true, label: "fc" });
  return { features, classifier, probabilities: builder.softmax(logits, 1) };
}

/**
 * Turns pixels into the network's input, [1, 3, height, width].
 * @param {MLGraphBuilder} builder
 * @param {MLOperand} pixels
 */
function standardize(builder, pixels) {
  /** @param {number[]} values */
  const perChannel = (values) =>
    builder.constant(
      { dataType: "float32", shape: [3] },
      Float32Array.from(values, (value) => value * 255),
    );
  const shape = pixels.shape.with(2, 3);
  const colours = builder.cast(builder.slice(pixels, [0, 0, 0], shape), "float32");
  const standard = builder.div(builder.sub(colours, perChannel(MEAN)), perChannel(DEVIATION));
  return builder.transpose(builder.reshape(standard, [1, ...shape]), { permutation: [0, 3, 1, 2] });
}
