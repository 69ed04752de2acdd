"""Find the nodes that no inputs could make work, so that `load` can name them all at once."""

from collections import ChainMap
from collections.abc import Iterator, MutableMapping
from enum import IntEnum
from math import prod

from onnx.defs import onnx_opset_version

from webnn_py import NotSupportedError

from . import host
from .graph import NEWEST_OPSET, OnnxGraph, OnnxNode, Port
from .operators import find_mapping
from .tensor import COMPUTED
from .types import STORAGE, dtype_of

SMALL_INPUT = 64  # elements: a shape may depend on the values of an input up to this size

_SHAPED_BY_DATA = ("Compress", "NonMaxSuppression", "NonZero", "Unique")
_REASONS = {
    **dict.fromkeys(_SHAPED_BY_DATA, "the shape of its result depends on computed data"),
    **dict.fromkeys(host.RANDOM, "WebNN has no random numbers"),
}


class Dependence(IntEnum):
    """What it takes to know a value."""

    SHAPES = 0
    SMALL_INPUTS = 1
    COMPUTATION = 2


def check(graph: OnnxGraph) -> None:
    """Raise NotSupportedError, if there is cause."""
    refusals = [
        f"input {name!r}: WebNN has no type for {port.dtype or 'anything but a tensor'}"
        for name, port in graph.inputs.items()
        if port.dtype is None or (port.dtype.name not in STORAGE and name not in graph.weights)
    ]
    needs = {name: _dependence_of_input(port) for name, port in graph.inputs.items()}
    if refusals := refusals + list(_refusals(graph, needs)):
        raise refusal("the model", refusals)


def refusal(subject: str, reasons: list[str]) -> NotSupportedError:
    return NotSupportedError("\n  ".join([f"WebNN cannot run {subject}:", *reasons]))


def check_node(node: OnnxNode) -> None:
    """Refuse what the node's opset does not define, or defines anew since the mappings were written."""
    if schema := node.schema:
        if unknown := sorted(node.attributes.keys() - schema.attributes.keys()):
            raise NotSupportedError(f"unknown attribute {', '.join(map(repr, unknown))}")
        if not node.proto.domain and (schema.since_version > NEWEST_OPSET or node.opset > onnx_opset_version()):
            raise NotSupportedError(f"opset {node.opset} is too new: the newest is {NEWEST_OPSET}")


def why_unmapped(node: OnnxNode) -> str:
    return _REASONS.get(node.op, "this operator is not supported" if node.schema else "unknown operator")


def _dependence_of_input(port: Port) -> Dependence:
    least = prod(size for size in port.shape or () if isinstance(size, int))
    return Dependence.SMALL_INPUTS if least <= SMALL_INPUT else Dependence.COMPUTATION


def _refusals(graph: OnnxGraph, needs: MutableMapping[str, Dependence]) -> Iterator[str]:
    """Walk a graph. A value that is not in `needs` is a constant, or is given the benefit of the doubt."""
    for node in graph.nodes:
        given = [needs.get(name, Dependence.SHAPES) for name in node.inputs]
        try:
            result = _dependence(node, given)
        except NotSupportedError as error:
            yield f"node {node}: {error}"
            result = Dependence.COMPUTATION
        needs.update(dict.fromkeys(filter(None, node.outputs), result))
        for subgraph in node.subgraphs:
            arguments = dict(zip(subgraph.inputs, given, strict=False))  # as they are in a body's first step
            yield from _refusals(subgraph, ChainMap(arguments, needs))


def _dependence(node: OnnxNode, given: list[Dependence]) -> Dependence:
    """Check a node, and return what its results depend on, at the least."""
    check_node(node)
    mapping = find_mapping(node)
    if mapping:
        mapping.check(node)
    on_host = [node.op in host.GENERATORS or bool(mapping and mapping.reads_on_host(i)) for i in range(len(given))]
    for name, dependence, needed in zip(node.inputs, given, on_host, strict=True):
        if needed and dependence == Dependence.COMPUTATION:
            raise NotSupportedError(f"its input {name!r} {COMPUTED}")
    data = [dependence for dependence, needed in zip(given, on_host, strict=True) if not needed]
    result = max(data[: mapping.data_inputs if mapping else None], default=Dependence.SHAPES)
    on_constants = result == Dependence.SHAPES and host.can_evaluate(node)
    if not (mapping or on_constants or host.can_expand(node)):
        raise NotSupportedError(why_unmapped(node))
    if node.op == "Cast" and result and (dtype := dtype_of(node.attributes["to"])).name not in STORAGE:
        raise NotSupportedError(f"WebNN has no type for {dtype}")
    passes_on = node.op in host.SHAPE_ARITHMETIC or not mapping or mapping.structural
    return result if passes_on or result == Dependence.SHAPES else Dependence.COMPUTATION
