"""Write a network as ONNX by recording its builder calls, so that one description serves us and the peers.

Only the operators and options that the harness's own models use are translated. Any other raises.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, cast

import numpy as np
from onnx import GraphProto, ModelProto, ValueInfoProto, helper, numpy_helper

from webnn_py import MLGraphBuilder, MLOperand, ml

Network = Callable[[MLGraphBuilder], dict[str, MLOperand]]

_OPSET, _IR_VERSION = 21, 10
_SAME = {"add": "Add", "gather": "Gather", "gelu": "Gelu", "matmul": "MatMul", "relu": "Relu"}


def record(network: Network) -> ModelProto:
    """Return the ONNX model that computes what `network` describes."""
    recorder = _Recorder()
    for name, operand in network(cast(MLGraphBuilder, recorder)).items():
        recorder.graph.node.append(helper.make_node("Identity", [recorder.names[operand]], [name]))
        recorder.graph.output.append(edge(name, operand.data_type, operand.shape))
    return as_model(recorder.graph)


def as_model(graph: GraphProto) -> ModelProto:
    opsets = [helper.make_opsetid("", _OPSET), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)


def edge(name: str, data_type: str, shape: Sequence[int]) -> ValueInfoProto:
    return helper.make_tensor_value_info(name, _element_type(data_type), shape)


def _element_type(data_type: str) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(data_type)))


class _Recorder:
    """Stands in for a builder. A real one checks each call and works out the shapes."""

    def __init__(self) -> None:
        self.graph = GraphProto(name="network")
        self.names: dict[MLOperand, str] = {}
        self._builder = MLGraphBuilder(ml.create_context(device_type="cpu"))
        self._writer = _Writer(self.graph, self.names)

    def __getattr__(self, method: str) -> Callable[..., MLOperand]:
        write = partial(self._writer.node, _SAME[method]) if method in _SAME else getattr(self._writer, method)

        def call(*arguments: Any, **options: Any) -> MLOperand:
            result: MLOperand = getattr(self._builder, method)(*arguments, **options)
            options.pop("label", None)
            self.names[result] = write(*arguments, **options)
            return result

        return call


class _Writer:
    """Each method writes the nodes for the builder's method of that name, and returns the result's name."""

    def __init__(self, graph: GraphProto, names: dict[MLOperand, str]) -> None:
        self._graph, self._names = graph, names

    def node(self, op: str, *sources: MLOperand | str, **attributes: Any) -> str:
        name = f"{op}_{len(self._graph.node)}"
        inputs = [source if isinstance(source, str) else self._names[source] for source in sources]
        self._graph.node.append(helper.make_node(op, inputs, [name], name, **attributes))
        return name

    def input(self, name: str, *, data_type: str, shape: Sequence[int]) -> str:
        self._graph.input.append(edge(name, data_type, shape))
        return name

    def constant(self, values: Any, data_type: str | None = None) -> str:
        name = f"constant_{len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(np.asarray(values, data_type), name))
        return name

    def average_pool2d(self, x: MLOperand) -> str:
        return self.node("GlobalAveragePool", x)

    def batch_normalization(
        self, x: MLOperand, mean: MLOperand, variance: MLOperand, *, scale: MLOperand, bias: MLOperand
    ) -> str:
        return self.node("BatchNormalization", x, scale, bias, mean, variance)

    def cast(self, x: MLOperand, data_type: str) -> str:
        return self.node("Cast", x, to=_element_type(data_type))

    def clamp(self, x: MLOperand, *, min_value: float, max_value: float) -> str:
        return self.node("Clip", x, *(self.constant(bound, x.data_type) for bound in (min_value, max_value)))

    def conv2d(
        self,
        x: MLOperand,
        kernel: MLOperand,
        *,
        padding: Sequence[int],
        strides: Sequence[int],
        groups: int = 1,
        input_layout: str = "nchw",
        filter_layout: str = "oihw",
        bias: MLOperand | None = None,
    ) -> str:
        sources = [self._laid_out(x, input_layout, "nchw"), self._laid_out(kernel, filter_layout, "oihw")]
        sources += [] if bias is None else [self._names[bias]]
        y = self.node("Conv", *sources, pads=_pads(padding), strides=strides, group=groups)
        return self._laid_out(y, "nchw", input_layout)

    def gemm(self, a: MLOperand, b: MLOperand, *, c: MLOperand, b_transpose: bool) -> str:
        return self.node("Gemm", a, b, c, transB=int(b_transpose))

    def layer_normalization(
        self, x: MLOperand, *, scale: MLOperand, bias: MLOperand, axes: Sequence[int], epsilon: float
    ) -> str:
        if list(axes) != [x.rank - 1]:
            raise NotImplementedError(f"only the last axis can be normalised, not {axes}")
        return self.node("LayerNormalization", x, scale, bias, epsilon=epsilon)

    def linear(self, x: MLOperand, *, alpha: float, beta: float = 0) -> str:
        scaled = self.node("Mul", x, self.constant(alpha, x.data_type))
        return self.node("Add", scaled, self.constant(beta, x.data_type)) if beta else scaled

    def max_pool2d(
        self,
        x: MLOperand,
        *,
        window_dimensions: Sequence[int],
        padding: Sequence[int],
        strides: Sequence[int],
    ) -> str:
        return self.node("MaxPool", x, kernel_shape=window_dimensions, pads=_pads(padding), strides=strides)

    def reshape(self, x: MLOperand, shape: Sequence[int]) -> str:
        return self.node("Reshape", x, self.constant(shape, "int64"))

    def softmax(self, x: MLOperand, axis: int) -> str:
        return self.node("Softmax", x, axis=axis)

    def transpose(self, x: MLOperand | str, *, permutation: Sequence[int]) -> str:
        return self.node("Transpose", x, perm=permutation)

    def _laid_out(self, x: MLOperand | str, layout: str, wanted: str) -> str:
        if layout == wanted:
            return x if isinstance(x, str) else self._names[x]
        return self.transpose(x, permutation=[layout.index(axis) for axis in wanted])


def _pads(padding: Sequence[int]) -> list[int]:
    top, bottom, left, right = padding
    return [top, left, bottom, right]
