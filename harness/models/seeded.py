"""Networks and weights that come from a seed, so that they need no download."""

from itertools import pairwise
from math import prod

import numpy as np

from examples import minilm, resnet18
from examples.common import Array, Weights
from webnn_py import MLGraphBuilder, MLOperand

# MobileNetV2's stages: expansion, output channels, blocks, and the first block's stride.
_STAGES = [
    (1, 16, 1, 1),
    (6, 24, 2, 2),
    (6, 32, 3, 2),
    (6, 64, 4, 2),
    (6, 96, 3, 1),
    (6, 160, 3, 2),
    (6, 320, 1, 1),
]


class Seeded:
    """A reproducible source of float32 arrays."""

    def __init__(self, seed: int = 0) -> None:
        self.generator = np.random.default_rng(seed)

    def normal(self, *shape: int, scale: float = 1) -> Array:
        return self.generator.standard_normal(shape, np.float32) * np.float32(scale)

    def kernel(self, outputs: int, *inputs: int, gain: float = 1) -> Array:
        """Draw weights that multiply the variance by `gain`, which keeps a deep network in range."""
        return self.normal(outputs, *inputs, scale=(gain / prod(inputs)) ** 0.5)

    def bias(self, size: int) -> Array:
        return self.normal(size, scale=0.1)

    def layer(self, name: str, weight: Array) -> dict[str, Array]:
        return {f"{name}.weight": weight, f"{name}.bias": self.bias(len(weight))}


def resnet18_weights() -> Weights:
    seeded = Seeded()
    weights = seeded.layer("fc", seeded.kernel(1000, 512))

    def add(conv: str, norm: str, outputs: int, inputs: int, side: int) -> None:
        weights[f"{conv}.weight"] = seeded.kernel(outputs, inputs, side, side)
        weights[f"{norm}.running_mean"] = seeded.bias(outputs)
        weights[f"{norm}.running_var"] = 1 + seeded.bias(outputs)
        weights.update(seeded.layer(norm, 1 + seeded.bias(outputs)))

    add("conv1", "bn1", 64, 3, 7)
    for stage, (inputs, outputs) in enumerate(pairwise([64, 64, 128, 256, 512]), start=1):
        for block, channels in [(f"layer{stage}.0", inputs), (f"layer{stage}.1", outputs)]:
            add(f"{block}.conv1", f"{block}.bn1", outputs, channels, 3)
            add(f"{block}.conv2", f"{block}.bn2", outputs, outputs, 3)
            if channels != outputs:
                add(f"{block}.downsample.0", f"{block}.downsample.1", outputs, channels, 1)
    return weights


def minilm_weights() -> Weights:
    seeded, width = Seeded(), 384
    weights = seeded.layer("embeddings.LayerNorm", 1 + seeded.bias(width))
    for table, rows in {"word": 30522, "position": 512, "token_type": 2}.items():
        weights[f"embeddings.{table}_embeddings.weight"] = seeded.normal(rows, width)
    for layer in (f"encoder.layer.{index}" for index in range(minilm.LAYERS)):
        for name in ["self.query", "self.key", "self.value", "output.dense"]:
            weights |= seeded.layer(f"{layer}.attention.{name}", seeded.kernel(width, width))
        weights |= seeded.layer(f"{layer}.intermediate.dense", seeded.kernel(4 * width, width))
        weights |= seeded.layer(f"{layer}.output.dense", seeded.kernel(width, 4 * width))
        for name in ["attention.output", "output"]:
            weights |= seeded.layer(f"{layer}.{name}.LayerNorm", 1 + seeded.bias(width))
    return weights


class Depthwise:
    """A network of MobileNetV2's shape, with normalisations folded into biases, as exporters do."""

    def __init__(self) -> None:
        self._seeded = Seeded()
        self._layers: dict[str, tuple[Array, Array]] = {}

    def __call__(self, builder: MLGraphBuilder) -> dict[str, MLOperand]:
        def constants(name: str, *shape: int, gain: float = 1) -> list[MLOperand]:
            if name not in self._layers:
                self._layers[name] = self._seeded.kernel(*shape, gain=gain), self._seeded.bias(shape[0])
            return [builder.constant(array) for array in self._layers[name]]

        def convolve(
            x: MLOperand, name: str, outputs: int, side: int = 1, stride: int = 1, groups: int = 1
        ) -> MLOperand:
            linear = name.endswith("project")
            kernel, bias = constants(name, outputs, x.shape[1] // groups, side, side, gain=1 if linear else 2)
            x = builder.conv2d(
                x, kernel, padding=[side // 2] * 4, strides=[stride] * 2, groups=groups, bias=bias, label=name
            )
            return x if linear else builder.clamp(x, min_value=0, max_value=6)

        x = builder.input("image", data_type="float32", shape=[1, 3, resnet18.SIDE, resnet18.SIDE])
        x = convolve(x, "stem", 32, side=3, stride=2)
        for stage, (expansion, outputs, blocks, stride) in enumerate(_STAGES):
            for block in range(blocks):
                name, wide = f"stage{stage}.{block}", x.shape[1] * expansion
                y = convolve(x, f"{name}.expand", wide) if expansion > 1 else x
                y = convolve(y, f"{name}.depthwise", wide, side=3, stride=1 if block else stride, groups=wide)
                y = convolve(y, f"{name}.project", outputs)
                x = builder.add(y, x) if block else y
        x = builder.reshape(builder.average_pool2d(convolve(x, "head", 1280)), [1, 1280])
        kernel, bias = constants("classifier", 1000, 1280)
        return {"logits": builder.gemm(x, kernel, c=bias, b_transpose=True, label="classifier")}
