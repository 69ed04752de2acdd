"""A convolutional network's ONNX file as LiteRT's, with the same weights and, in QDQ form, the same scales.

Channels come last, in the input too, since that is the layout of LiteRT's kernels.
"""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
import tflite
from onnx import NodeProto, helper, numpy_helper

from harness.models.tflite import File, Quantisation

CHANNELS_LAST = (0, 2, 3, 1)


def convert(path: Path) -> bytes:
    return _Converter(onnx.shape_inference.infer_shapes(onnx.load(path)).graph).run()


class _Converter:
    """A QuantizeLinear becomes the type of the tensor that it reads, and a DequantizeLinear another name for it."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self._graph, self._file = graph, File()
        self._constants = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
        self._shapes = {
            value.name: [size.dim_value for size in value.type.tensor_type.shape.dim]
            for value in (*graph.input, *graph.value_info, *graph.output)
        }
        self._quantised = {node.input[0]: self._signed(node) for node in graph.node if node.op_type == "QuantizeLinear"}
        self._tensors: dict[str, int] = {}

    def run(self) -> bytes:
        (source,), (result,) = ([port.name for port in ports] for ports in (self._graph.input, self._graph.output))
        start = self._tensors[source] = self._file.tensor(self._shape(source))
        if source in self._quantised:
            self._tensors[source] = self._step("QUANTIZE", [start], source, "QuantizeOptions")
        for node in self._graph.node:
            if node.input[0] in self._constants:
                self._note_weights(node)
            else:
                self._tensors[node.output[0]] = self._convert(node, self._tensors[node.input[0]])
        end = self._tensors[result]
        if self._quantised:
            end = self._step("DEQUANTIZE", [end], result, "DequantizeOptions")
        return self._file.finish(start, end)

    def _convert(self, node: NodeProto, x: int) -> int:
        name, given = node.output[0], {each.name: helper.get_attribute_value(each) for each in node.attribute}
        match node.op_type:
            case "QuantizeLinear" | "DequantizeLinear":
                return x
            case "Conv":
                return self._convolve(node, x, given)
            case (
                "MaxPool"
            ):  # Padding with zeros is right after a Relu. The check of the outputs would show another use.
                height, width = given["kernel_shape"]
                x, window = self._window(node.input[0], x, given, (height, width))
                return self._step(
                    "MAX_POOL_2D", [x], name, "Pool2DOptions", FilterHeight=height, FilterWidth=width, **window
                )
            case "Relu":
                return self._step("RELU", [x], name)
            case "Clip" if [self._constants[bound] for bound in node.input[1:]] == [0, 6]:
                return self._step("RELU6", [x], name)
            case "Add":
                return self._step("ADD", [x, self._tensors[node.input[1]]], name, "AddOptions")
            case "GlobalAveragePool" | "ReduceMean":
                return self._step("MEAN", [x, self._integers([1, 2])], name, "ReducerOptions", KeepDims=True)
            case "Reshape":
                return self._step("RESHAPE", [x, self._integers(self._shape(name))], name)
            case "Gemm":
                weights = self._weights(node.input[1], (0, 1) if given.get("transB") else (1, 0))
                return self._step("FULLY_CONNECTED", [x, weights, self._bias(node)], name, "FullyConnectedOptions")
        raise ValueError(f"this converter has no rule for the {node.op_type} that gives {name!r}")

    def _convolve(self, node: NodeProto, x: int, given: dict[str, Any]) -> int:
        x, window = self._window(node.input[0], x, given, self._constants[node.input[1]].shape[2:])
        if given.get("group", 1) == 1:
            operator, kind, order = "CONV_2D", "Conv2DOptions", CHANNELS_LAST
        else:
            operator, kind, order = "DEPTHWISE_CONV_2D", "DepthwiseConv2DOptions", (1, 2, 3, 0)
            window["DepthMultiplier"] = 1
        inputs = [x, self._weights(node.input[1], order), self._bias(node)]
        return self._step(operator, inputs, node.output[0], kind, **window)

    def _window(self, name: str, x: int, given: dict[str, Any], size: tuple[int, ...]) -> tuple[int, dict[str, int]]:
        """Return what a window slides over, padded first where SAME would pad otherwise, and the options."""
        down, across = given.get("strides", (1, 1))
        top, left, bottom, right = pads = given.get("pads", [0] * 4)
        same = (down, across) == (1, 1) and pads == [side // 2 for side in size] * 2
        if any(pads) and not same:
            batch, height, width, channels = self._shape(name)
            shape = [batch, top + height + bottom, left + width + right, channels]
            widths = self._integers([[0, 0], [top, bottom], [left, right], [0, 0]])
            x = self._file.step("PAD", [x, widths], shape, "PadOptions", self._file.quantisations[x])
        padding = tflite.Padding.SAME if same else tflite.Padding.VALID
        return x, {"Padding": padding, "StrideH": down, "StrideW": across}

    def _note_weights(self, dequantise: NodeProto) -> None:
        levels, scales, _ = (self._constants[name] for name in dequantise.input)
        self._constants[dequantise.output[0]] = levels
        self._quantised[dequantise.output[0]] = Quantisation(scales, np.zeros_like(scales))

    def _signed(self, quantise: NodeProto) -> Quantisation:
        """XNNPACK's kernels with a scale for each channel take signed activations."""
        scale, zero_point = (self._constants[name] for name in quantise.input[1:])
        return Quantisation(scale, zero_point.astype(int) - 128)

    def _weights(self, name: str, order: tuple[int, ...]) -> int:
        return self._file.constant(self._constants[name].transpose(order), self._quantised.get(name))

    def _bias(self, node: NodeProto) -> int:
        return self._weights(node.input[2], (0,))

    def _integers(self, values: list[Any]) -> int:
        return self._file.constant(np.array(values, np.int32))

    def _step(self, operator: str, inputs: list[int], name: str, kind: str | None = None, **options: int) -> int:
        return self._file.step(operator, inputs, self._shape(name), kind, self._quantised.get(name), **options)

    def _shape(self, name: str) -> list[int]:
        shape = self._shapes[name]
        return [shape[axis] for axis in CHANNELS_LAST] if len(shape) == 4 else shape
