"""A writer of LiteRT's file format, and a small model in it."""

from collections.abc import Sequence
from typing import NamedTuple

import flatbuffers
import numpy as np
import tflite

from examples.common import Array

_SCHEMA_VERSION = 3


def classifier(image: Sequence[int], kernel: Array, bias: Array, weights: Array) -> bytes:
    """Return softmax(weights @ relu(conv(image, kernel) + bias)), with an NHWC image and no padding."""
    file = File()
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


class Quantisation(NamedTuple):
    """One scale and zero point, or one of each for every index of the first axis."""

    scales: Array
    zero_points: Array


class File:
    """Collects a model's tables. A tensor is known by its index, and a table by its offset in the file."""

    def __init__(self) -> None:
        self._builder = flatbuffers.Builder()
        self._buffers = [self._table("Buffer")]  # The first is empty, for tensors that are not constant.
        self._tensors: list[int] = []
        self._codes: list[int] = []
        self._steps: list[int] = []
        self.quantisations: list[Quantisation | None] = []  # of each tensor

    def tensor(self, shape: Sequence[int], quantisation: Quantisation | None = None) -> int:
        return self._tensor(shape, "int8" if quantisation else "float32", quantisation, buffer=0)

    def constant(self, values: Array, quantisation: Quantisation | None = None) -> int:
        self._builder.Prep(16, values.nbytes)  # The schema asks for this alignment.
        self._buffers.append(self._table("Buffer", Data=self._builder.CreateByteVector(values.tobytes())))
        return self._tensor(values.shape, values.dtype.name, quantisation, len(self._buffers) - 1)

    def step(
        self,
        op: str,
        inputs: list[int],
        shape: Sequence[int],
        kind: str | None,
        quantisation: Quantisation | None = None,
        /,
        **options: float,
    ) -> int:
        """Add an operator, with a table of options of the named kind if it takes any, and return its output."""
        output, code = self.tensor(shape, quantisation), getattr(tflite.BuiltinOperator, op)
        self._codes.append(self._table("OperatorCode", BuiltinCode=code, DeprecatedBuiltinCode=code))
        step = self._table(
            "Operator",
            OpcodeIndex=len(self._steps),
            Inputs=self._integers(inputs),
            Outputs=self._integers([output]),
            BuiltinOptionsType=getattr(tflite.BuiltinOptions, kind or "NONE"),
            BuiltinOptions=self._table(kind, **options) if kind else 0,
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

    def _tensor(self, shape: Sequence[int], data_type: str, quantisation: Quantisation | None, buffer: int) -> int:
        table = self._table(
            "Tensor",
            Name=self._builder.CreateString(f"tensor{len(self._tensors)}"),
            Shape=self._integers(shape),
            Type=getattr(tflite.TensorType, data_type.upper()),
            Quantization=self._parameters(quantisation) if quantisation else 0,
            Buffer=buffer,
        )
        self._tensors.append(table)
        self.quantisations.append(quantisation)
        return len(self._tensors) - 1

    def _parameters(self, quantisation: Quantisation) -> int:
        scales = self._builder.CreateNumpyVector(np.ravel(quantisation.scales))
        zero_points = self._builder.CreateNumpyVector(np.ravel(quantisation.zero_points).astype(np.int64))
        return self._table("QuantizationParameters", Scale=scales, ZeroPoint=zero_points)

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
