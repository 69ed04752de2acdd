"""Classify a picture with ResNet-18, and print the five likeliest ImageNet classes by number."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from webnn_py import MLContext, MLGraphBuilder, MLOperand

from .common import Array, Weights, command_line, load_weights, opened_context

MODEL = "timm/resnet18.a1_in1k"
SIDE = 224
_CROP = 0.95  # This, the mean and the deviation are those that the model was trained with.
_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def load(model: str = MODEL) -> Weights:
    return load_weights(model, "ResNet-18", "layer4.1.bn2.running_var")


def network(builder: MLGraphBuilder, weights: Weights) -> dict[str, MLOperand]:
    """Describe the way from `image`, [1, 3, 224, 224], to `logits`, [1, 1000]."""

    def weight(name: str) -> MLOperand:
        return builder.constant(weights[name])

    def convolve(x: MLOperand, conv: str, norm: str, stride: int = 1) -> MLOperand:
        kernel = weight(f"{conv}.weight")
        x = builder.conv2d(x, kernel, padding=[kernel.shape[-1] // 2] * 4, strides=[stride] * 2, label=conv)
        return builder.batch_normalization(
            x,
            weight(f"{norm}.running_mean"),
            weight(f"{norm}.running_var"),
            scale=weight(f"{norm}.weight"),
            bias=weight(f"{norm}.bias"),
            label=norm,
        )

    def block(x: MLOperand, name: str, stride: int) -> MLOperand:
        y = builder.relu(convolve(x, f"{name}.conv1", f"{name}.bn1", stride))
        y = convolve(y, f"{name}.conv2", f"{name}.bn2")
        if stride > 1:
            x = convolve(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        return builder.relu(builder.add(y, x))

    x = builder.input("image", data_type="float32", shape=[1, 3, SIDE, SIDE])
    x = builder.relu(convolve(x, "conv1", "bn1", stride=2))
    x = builder.max_pool2d(x, window_dimensions=[3, 3], padding=[1, 1, 1, 1], strides=[2, 2])
    for stage, stride in enumerate([1, 2, 2, 2], start=1):
        x = block(block(x, f"layer{stage}.0", stride), f"layer{stage}.1", stride=1)
    x = builder.reshape(builder.average_pool2d(x), x.shape[:2])
    return {"logits": builder.gemm(x, weight("fc.weight"), c=weight("fc.bias"), b_transpose=True, label="fc")}


def read_picture(path: Path) -> Array:
    """Crop the middle of a picture, and scale it to the network's input."""
    from PIL import Image, ImageOps

    with Image.open(path) as file:
        upright = ImageOps.exif_transpose(file).convert("RGB")
    cropped = ImageOps.fit(upright, (SIDE, SIDE), Image.Resampling.BICUBIC, bleed=(1 - _CROP) / 2)
    pixels = (np.asarray(cropped) / 255 - _MEAN) / _DEVIATION
    return np.ascontiguousarray(pixels.transpose(2, 0, 1)[np.newaxis], np.float32)


def classify(context: MLContext, weights: Weights, image: Array) -> Array:
    """Return each class's logit."""
    builder = MLGraphBuilder(context)
    graph = builder.build(network(builder, weights))
    return context.compute(graph, {"image": image})["logits"]


def main(arguments: Sequence[str] | None = None) -> None:
    parser = command_line(__doc__, MODEL)
    parser.add_argument("picture", type=Path)
    options = parser.parse_args(arguments)
    with opened_context(options) as context:
        image = read_picture(options.picture)
        (logits,) = classify(context, load(options.model), image)
    odds = np.exp(logits - logits.max())
    for index in np.argsort(-odds)[:5]:
        print(f"{odds[index] / odds.sum():6.1%}  class {index}")


if __name__ == "__main__":
    main()
