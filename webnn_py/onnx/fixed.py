"""Translate a model once, for fixed sizes, onto a builder that the caller goes on to use."""

from collections.abc import Mapping

from webnn_py import MLGraphBuilder, MLOperand

from . import support
from .files import Source
from .graph import Port, read
from .translation import translate


def add_model(builder: MLGraphBuilder, model: Source, dimensions: Mapping[str, int]) -> dict[str, MLOperand]:
    """Return the model's outputs, given the sizes of its open dimensions. The builder gets copies of the weights."""
    graph = read(model)
    support.check(graph)
    ports = {name: port for name, port in graph.inputs.items() if name not in graph.weights}
    names = {size for port in ports.values() for size in port.shape or () if isinstance(size, str)}
    if unknown := sorted(dimensions.keys() - names):
        raise ValueError(f"the model has no dimension {unknown[0]!r}, only {sorted(names)}")
    if missing := sorted(names - dimensions.keys()):
        raise ValueError(f"the model's dimensions {missing} need sizes")
    translation = translate(graph, builder, {name: _shape(name, port, dimensions) for name, port in ports.items()})
    if translation.known:
        raise support.refusal(
            "the model", [f"output {name!r}: no WebNN tensor can hold it" for name in translation.known]
        )
    return translation.outputs


def _shape(name: str, port: Port, dimensions: Mapping[str, int]) -> tuple[int, ...]:
    if port.shape is None:
        raise ValueError(f"the model does not declare the rank of input {name!r}")
    return tuple(dimensions[size] if isinstance(size, str) else size for size in port.shape)
