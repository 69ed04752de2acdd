"""A small model in LiteRT's file format."""

from collections.abc import Sequence

import flatbuffers
import numpy as np
import tflite

from examples.common import Array

_SCHEMA_VERSION = 3


def classifier(image: Sequence[int], kernel: Array, bias: Array, weights: Array) -> bytes:
    """Return softmax(weights @ relu(conv(image, kernel) + bias)), with an NHWC image and no padding."""
    file = _File()
    channels, height, width, _ = kernel.shape
    x = file.tensor(image)
    features = file.step(
        "CONV_2D",
        [x, file.constant(kernel), file.constant(bias)],
        [1, image[1] - height + 1, image[2] - width + 1, channels],
        "Conv2DOptions",
        Padding=tflite.Padding.VALID,
        StrideW=1,
        StrideH=1,
        FusedActivationFunction=tflite.ActivationFunctionType.RELU,
    )
    scores = [1, len(weights)]
    logits = file.step("FULLY_CONNECTED", [features, file.constant(weights), -1], scores, "FullyConnectedOptions")
    return file.finish(x, file.step("SOFTMAX", [logits], scores, "SoftmaxOptions", Beta=1))


class _File:
    """Collects a model's tables. A tensor is known by its index, and a table by its offset in the file."""

    def __init__(self) -> None:
        self._builder = flatbuffers.Builder()
        self._buffers = [self._table("Buffer")]  # The first is empty, for tensors that are not constant.
        self._tensors: list[int] = []
        self._codes: list[int] = []
        self._steps: list[int] = []

    def tensor(self, shape: Sequence[int], buffer: int = 0) -> int:
        name = self._builder.CreateString(f"tensor{len(self._tensors)}")
        self._tensors.append(self._table("Tensor", Name=name, Shape=self._integers(shape), Buffer=buffer))
        return len(self._tensors) - 1

    def constant(self, values: Array) -> int:
        self._builder.Prep(16, values.nbytes)  # The schema asks for this alignment.
        self._buffers.append(self._table("Buffer", Data=self._builder.CreateByteVector(values.tobytes())))
        return self.tensor(values.shape, len(self._buffers) - 1)

    def step(self, op: str, inputs: list[int], shape: Sequence[int], kind: str, **options: float) -> int:
        """Add an operator, with a table of options of the named kind, and return its output."""
        output, code = self.tensor(shape), getattr(tflite.BuiltinOperator, op)
        self._codes.append(self._table("OperatorCode", BuiltinCode=code, DeprecatedBuiltinCode=code))
        step = self._table(
            "Operator",
            OpcodeIndex=len(self._steps),
            Inputs=self._integers(inputs),
            Outputs=self._integers([output]),
            BuiltinOptionsType=getattr(tflite.BuiltinOptions, kind),
            BuiltinOptions=self._table(kind, **options),
        )
        self._steps.append(step)
        return output

    def finish(self, input: int, output: int) -> bytes:
        graph = self._table(
            "SubGraph",
            Tensors=self._tables(self._tensors),
            Operators=self._tables(self._steps),
            Inputs=self._integers([input]),
            Outputs=self._integers([output]),
        )
        model = self._table(
            "Model",
            Version=_SCHEMA_VERSION,
            OperatorCodes=self._tables(self._codes),
            Subgraphs=self._tables([graph]),
            Buffers=self._tables(self._buffers),
        )
        self._builder.Finish(model, b"TFL3")
        return bytes(self._builder.Output())

    def _table(self, kind: str, **fields: float) -> int:
        getattr(tflite, f"{kind}Start")(self._builder)
        for name, value in fields.items():
            getattr(tflite, f"{kind}Add{name}")(self._builder, value)
        return int(getattr(tflite, f"{kind}End")(self._builder))

    def _tables(self, offsets: list[int]) -> int:
        self._builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            self._builder.PrependUOffsetTRelative(offset)
        return int(self._builder.EndVector())

    def _integers(self, values: Sequence[int]) -> int:
        return int(self._builder.CreateNumpyVector(np.array(values, np.int32)))
