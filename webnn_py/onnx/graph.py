"""A model as plain data: only the nodes that its outputs need, in order, with nothing left of the file in memory."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import AttributeProto, GraphProto, ModelProto, NodeProto, SparseTensorProto, TensorProto, ValueInfoProto

from .files import Source, read_model, read_tensor
from .types import Array, DType, dtype_of
from .upgrade import upgraded
from .weights import Weight

NEWEST_OPSET = 29

_LITERALS = {"value_float": "float32", "value_floats": "float32", "value_int": "int64", "value_ints": "int64"}


class Port(NamedTuple):
    """An input or an output, as the model declares it."""

    dtype: DType | None  # None for anything but a tensor
    shape: tuple[int | str, ...] | None  # an open dimension has a name, or "?"

    def __str__(self) -> str:
        return f"{self.dtype} [{'...' if self.shape is None else ', '.join(map(str, self.shape))}]"


@dataclass(eq=False)
class OnnxNode:
    name: str
    op: str  # with its domain in front, unless that is the standard one
    inputs: list[str]  # "" for one that is left out
    outputs: list[str]
    attributes: dict[str, Any]
    opsets: Mapping[str, int]
    proto: NodeProto

    def __str__(self) -> str:
        return f"{self.name!r} ({self.op})"

    @property
    def opset(self) -> int:
        return self.opsets.get(_domain(self.proto.domain), 1)

    @cached_property
    def schema(self) -> onnx.defs.OpSchema | None:
        key = self.proto.op_type, self.opset, _domain(self.proto.domain)
        return onnx.defs.get_schema(*key) if onnx.defs.has(*key) else None

    @property
    def subgraphs(self) -> "list[OnnxGraph]":
        return [value for value in self.attributes.values() if isinstance(value, OnnxGraph)]

    @property
    def reads(self) -> list[str]:
        """Name the inputs, and what the subgraphs take from around them."""
        return [name for name in self.inputs if name] + [name for graph in self.subgraphs for name in graph.captures]


@dataclass(eq=False)
class OnnxGraph:
    inputs: dict[str, Port]
    outputs: list[tuple[str, Port]]  # a subgraph may return one value twice
    weights: dict[str, Weight]
    nodes: list[OnnxNode]
    captures: list[str]  # the values that it takes from an enclosing graph

    @property
    def has_one_set_of_shapes(self) -> bool:
        return all(
            port.shape is not None and all(isinstance(size, int) for size in port.shape) and name not in self.weights
            for name, port in self.inputs.items()
        )

    def with_outputs(self, names: Collection[str]) -> "OnnxGraph":
        """Drop the other outputs, and the nodes that only they need."""
        if unknown := [name for name in names if name not in dict(self.outputs)]:
            raise ValueError(f"the model has no output {unknown[0]!r}, only {list(dict(self.outputs))}")
        outputs = [(name, port) for name, port in self.outputs if name in names]
        return replace(self, outputs=outputs, nodes=_needed(self.nodes, names)[0])

    def with_constants(self, arrays: Mapping[str, Array]) -> "OnnxGraph":
        """Put constants in the place of some inputs."""
        inputs = {name: port for name, port in self.inputs.items() if name not in arrays}
        return replace(self, inputs=inputs, weights=self.weights | {name: Weight(x) for name, x in arrays.items()})


def read(source: Source) -> OnnxGraph:
    """Read a model, with its functions inlined and its opset upgraded."""
    model, path = read_model(source)
    model = upgraded(model)
    try:
        graph = convert(model.graph, _opsets(model), path)
    except UnicodeDecodeError:
        raise ValueError("the model is damaged: a name in it is not text") from None
    if graph.captures:
        raise ValueError(f"the model is damaged: nothing in it produces {graph.captures}")
    return graph


def convert(proto: GraphProto, opsets: Mapping[str, int], path: Path | None = None) -> OnnxGraph:
    arrays = {tensor.name: read_tensor(tensor, path) for tensor in proto.initializer}
    arrays |= {sparse.values.name: _dense(sparse, path) for sparse in proto.sparse_initializer}
    nodes = []
    for node in proto.node:
        attributes = {attribute.name: _attribute(attribute, opsets, path) for attribute in node.attribute}
        if node.op_type == "Constant" and not _domain(node.domain) and len(attributes) == 1:
            ((kind, value),) = attributes.items()
            arrays[node.output[0]] = np.asarray(value, _LITERALS.get(kind))
        else:
            nodes.append(_node(node, attributes, opsets))
    inputs = {value.name: _port(value) for value in proto.input}
    outputs = [(value.name, _port(value)) for value in proto.output]
    nodes, leaves = _needed(nodes, [name for name, _ in outputs])
    weights = {name: Weight(array) for name, array in arrays.items() if name in leaves or name in inputs}
    return OnnxGraph(inputs, outputs, weights, nodes, sorted(leaves - inputs.keys() - weights.keys()))


def _needed(nodes: list[OnnxNode], outputs: Iterable[str]) -> tuple[list[OnnxNode], set[str]]:
    """Return the nodes that lead to the outputs, each after its sources, and the values that none produces."""
    producers = {name: node for node in nodes for name in node.outputs}
    sources: dict[OnnxNode, list[OnnxNode]] = {}
    pending, leaves = list(outputs), set()
    while pending:
        name = pending.pop()
        if name not in producers:
            leaves.add(name)
        elif (node := producers[name]) not in sources:
            sources[node] = [producers[read] for read in node.reads if read in producers]
            pending += node.reads
    try:  # onnxruntime's own tools write nodes out of order
        return list(TopologicalSorter({n: sources[n] for n in nodes if n in sources}).static_order()), leaves
    except CycleError as error:
        raise ValueError(f"the model is damaged: node {error.args[1][0]} depends on itself") from None


def _node(proto: NodeProto, attributes: dict[str, Any], opsets: Mapping[str, int]) -> OnnxNode:
    # A part of a message keeps all of it in memory, so this is a copy; and the branches of an If may hold weights.
    domain = _domain(proto.domain)
    kept = [] if proto.op_type == "If" else proto.attribute
    own = NodeProto(op_type=proto.op_type, domain=domain, attribute=kept)
    name = proto.name or next(filter(None, proto.output), "")
    op = f"{domain}.{proto.op_type}" if domain else proto.op_type
    return OnnxNode(name, op, _trimmed(proto.input), _trimmed(proto.output), attributes, opsets, own)


def _trimmed(names: Iterable[str]) -> list[str]:
    trimmed = list(names)
    while trimmed and not trimmed[-1]:
        trimmed.pop()
    return trimmed


def _attribute(attribute: AttributeProto, opsets: Mapping[str, int], path: Path | None) -> Any:
    def plain(value: Any) -> Any:
        match value:
            case list():
                return [plain(item) for item in value]
            case bytes():
                return value.decode(errors="replace")
            case TensorProto():
                return read_tensor(value, path)
            case SparseTensorProto():
                return _dense(value, path)
            case GraphProto():
                return convert(value, opsets, path)
        return value

    return plain(onnx.helper.get_attribute_value(attribute))


def _dense(sparse: SparseTensorProto, path: Path | None) -> Array:
    values, indices = read_tensor(sparse.values, path), read_tensor(sparse.indices, path)
    dense = np.zeros(sparse.dims, values.dtype)
    dense.flat[indices if indices.ndim == 1 else np.ravel_multi_index(tuple(indices.T), dense.shape)] = values
    return dense


def _port(value: ValueInfoProto) -> Port:
    tensor = value.type.tensor_type
    shape = tuple(
        size.dim_value if size.HasField("dim_value") and size.dim_value >= 0 else size.dim_param or "?"
        for size in tensor.shape.dim
    )
    return Port(dtype_of(tensor.elem_type) if tensor.elem_type else None, shape if tensor.HasField("shape") else None)


def _opsets(model: ModelProto) -> dict[str, int]:
    return {_domain(opset.domain): opset.version for opset in model.opset_import}


def _domain(name: str) -> str:
    return "" if name == "ai.onnx" else name
