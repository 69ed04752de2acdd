"""What ONNX's own libraries do for a single node: evaluate it on the host, or expand it into simpler ones."""

from collections.abc import Callable, Mapping, Sequence
from math import prod
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import onnx.inliner
from onnx import GraphProto, NodeProto, ValueInfoProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from webnn_py import NotSupportedError

from .graph import OnnxGraph, OnnxNode, convert
from .ranges import OutOfRangeError
from .tensor import Tensor
from .types import Array, DType, dtype_of
from .upgrade import in_words

# These keep the values of their first input, in another shape or type.
RESHAPING = frozenset({"Cast", "Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze"})
# These give only values that their first input has.
SELECTING = RESHAPING | {"Expand", "Gather", "Slice", "Split", "Tile", "Transpose"}
# These run on the host when their inputs are small constants, or when a shape depends on their result.
SHAPE_ARITHMETIC = RESHAPING | {
    *("Abs", "Add", "Ceil", "Clip", "Div", "Floor", "Max", "Min", "Mod", "Mul", "Neg", "Pow", "Reciprocal", "Round"),
    *("Sign", "Sqrt", "Sub", "And", "Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Not", "Or", "Xor"),
    *("Concat", "Expand", "Gather", "Pad", "ScatterND", "Slice", "Split", "Tile", "Transpose", "Where"),
    *("CumSum", "ReduceMax", "ReduceMin", "ReduceProd", "ReduceSum"),
}
# These make a tensor from a few numbers, always on the host.
GENERATORS = frozenset({"BlackmanWindow", "ConstantOfShape", "HammingWindow", "HannWindow", "MelWeightMatrix", "Range"})
RANDOM = frozenset(
    {"Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"}
)
_INDEXING = frozenset({"Gather", "GatherElements", "GatherND", "ScatterElements", "ScatterND"})
# The reference ignores an attribute or an input of each of these, or applies it wrongly.
_MISEVALUATED = frozenset(
    {"Attention", "AveragePool", "BatchNormalization", "ConvTranspose", "GRU", "LSTM", "MaxPool", "RNN", "Resize"}
)

_evaluators: WeakKeyDictionary[OnnxNode, ReferenceEvaluator] = WeakKeyDictionary()


def can_evaluate(node: OnnxNode) -> bool:
    if node.op in ("Hardmax", "LogSoftmax", "Softmax") and node.opset < 13:  # the reference knows only the later axis
        return False
    return node.schema is not None and node.op not in RANDOM | _MISEVALUATED and not node.subgraphs


def evaluate(node: OnnxNode, inputs: Sequence[Array | None]) -> list[Array]:
    """Compute a node's outputs with ONNX's reference implementation."""
    feeds = {f"input{index}": array for index, array in enumerate(inputs) if array is not None}
    try:
        if node.op == "CumSum":  # exporters also write the axis as a list of one
            feeds["input1"] = feeds["input1"].reshape(())
        if node.op in _CORRECTED:
            return [_CORRECTED[node.op](*inputs, **node.attributes)]
        if node not in _evaluators:
            graph = _alone(node, [ValueInfoProto(name=name) for name in feeds])
            _evaluators[node] = ReferenceEvaluator(graph, opsets=dict(node.opsets))
        with np.errstate(all="ignore"):
            dtype = feeds["input0"].dtype if node.op.startswith("Reduce") else None  # NumPy widens sums of integers
            return [np.asarray(output, dtype) for output in _evaluators[node].run(None, feeds)]
    except Exception as error:  # it has no error class of its own
        if node.op in _INDEXING and isinstance(error, IndexError):
            raise OutOfRangeError(f"node {node.name!r}: {error}") from None
        raise ValueError(f"it cannot be evaluated: {error.__cause__ or error}") from error


def _filled(shape: Array, value: Array | None = None) -> Array:
    return np.broadcast_to(np.float32(0) if value is None else value.reshape(()), shape.tolist())


def _reshape(x: Array, shape: Array, allowzero: int = 0) -> Array:
    sizes = [x.shape[axis] if size == 0 and not allowzero else size for axis, size in enumerate(shape.ravel().tolist())]
    if 0 in sizes and -1 in sizes:  # Any size would fit. As in onnxruntime, it is that of a batch that is not empty.
        sizes[sizes.index(-1)] = prod(filter(None, x.shape)) // -prod(filter(None, sizes))
    return x.reshape(sizes)


def _flatten(x: Array, axis: int = 1) -> Array:
    return x.reshape(prod(x.shape[:axis]), prod(x.shape[axis:]))


def _squeeze(x: Array, axes: Any = None) -> Array:
    return x.squeeze(None if axes is None or not np.size(axes) else tuple(np.ravel(axes)))


def _unsqueeze(x: Array, axes: Any) -> Array:
    return np.expand_dims(x, tuple(np.ravel(axes)))


def _slice(x: Array, starts: Array, ends: Array, axes: Array | None = None, steps: Array | None = None) -> Array:
    axes, steps = np.arange(len(starts)) if axes is None else axes, np.ones_like(starts) if steps is None else steps
    for axis, start, end, step in zip(*(each.tolist() for each in (axes, starts, ends, steps)), strict=True):
        first, count = sliced(x.shape[axis], start, end, step)
        x = x.take(first + step * np.arange(count), axis)
    return x


def sliced(size: int, start: int, end: int, step: int) -> tuple[int, int]:
    """Return the first position that a Slice keeps, and their count. ONNX clamps a start to the first element."""
    if not step:
        raise ValueError("a slice's step must not be 0")
    start, end = (each + size if each < 0 else each for each in (start, end))
    last = size if step > 0 else size - 1
    start, end = min(max(start, 0), last), min(max(end, 0 if step > 0 else -1), last)
    return start, max(-((start - end) // step), 0)


# The reference stores every copy of a constant, cannot flatten or reshape an empty batch, slices as Python does, and
# takes axes one at a time before opset 13.
_CORRECTED: dict[str, Callable[..., Array]] = {
    "ConstantOfShape": _filled,
    "Flatten": _flatten,
    "Reshape": _reshape,
    "Slice": _slice,
    "Squeeze": _squeeze,
    "Unsqueeze": _unsqueeze,
}


def infer(
    node: OnnxNode, inputs: Sequence[Tensor | None], values: Mapping[int, Array]
) -> list[tuple[DType, list[int]]]:
    """Foresee the type and shape of each result, given the `values` of some inputs. An unknown size is 0."""
    assert node.schema is not None
    types = {value.name: value.type for value in _typed(inputs, int)}
    data = {f"input{index}": numpy_helper.from_array(array) for index, array in values.items()}
    try:
        results = onnx.shape_inference.infer_node_outputs(node.schema, _alone(node, []).node[0], types, data)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError):
        return []  # The mapping may be more lenient, and otherwise words the fault.
    tensors = [result.tensor_type for result in results.values() if result.tensor_type.elem_type]
    return [(dtype_of(tensor.elem_type), [size.dim_value for size in tensor.shape.dim]) for tensor in tensors]


def can_expand(node: OnnxNode) -> bool:
    return node.schema is not None and has_definition(node.schema)


def has_definition(schema: Any) -> bool:
    """Tell whether ONNX defines an operator in simpler ones, of which none is random or maps a sequence."""
    return (schema.has_function or schema.has_context_dependent_function) and schema.name not in {
        *RANDOM,
        "SequenceMap",
    }


def expand(node: OnnxNode, inputs: Sequence[Tensor | None]) -> OnnxGraph:
    """Return the graph by which ONNX defines an operator. Its inputs are those that the node is given."""
    opsets = [helper.make_opsetid(*opset) for opset in node.opsets.items()]
    model = helper.make_model(
        _alone(node, _typed(inputs, lambda size: size if isinstance(size, int) else str(size))), opset_imports=opsets
    )
    with in_words("ONNX cannot expand it into simpler operators"):
        model = onnx.inliner.inline_selected_functions(
            model, [(node.proto.domain, node.proto.op_type)], inline_schema_functions=True
        )
    if any(inner.op_type == node.proto.op_type for inner in model.graph.node):
        raise NotSupportedError("ONNX does not define it in simpler operators for these inputs")
    return convert(model.graph, {opset.domain: opset.version for opset in model.opset_import})


def _typed(inputs: Sequence[Tensor | None], spell: Callable[[int], int | str]) -> list[ValueInfoProto]:
    return [
        helper.make_tensor_value_info(
            f"input{index}", helper.np_dtype_to_tensor_dtype(tensor.dtype), list(map(spell, tensor.shape))
        )
        for index, tensor in enumerate(inputs)
        if tensor is not None
    ]


def _alone(node: OnnxNode, inputs: list[ValueInfoProto]) -> GraphProto:
    """Make a graph of one node. Its outputs are the node's, less those that are left out."""
    proto = NodeProto(
        input=[name and f"input{index}" for index, name in enumerate(node.inputs)],
        output=[name and f"output{index}" for index, name in enumerate(node.outputs)],
    )
    proto.MergeFrom(node.proto)
    if schema := node.schema:  # the inliner does not supply defaults
        defaults = [each.default_value for name, each in schema.attributes.items() if name not in node.attributes]
        proto.attribute.extend(default for default in defaults if default.name)
    return helper.make_graph([proto], node.op, inputs, [ValueInfoProto(name=name) for name in proto.output if name])
