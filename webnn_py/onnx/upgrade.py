"""Bring a model to the form that the mappings are written for, with ONNX's inliner and version converter."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import onnx
import onnx.inliner
from onnx import GraphProto, ModelProto, NodeProto

from webnn_py import NotSupportedError

OLDEST_OPSET = 11  # an older model is upgraded

_STANDARD = ("", "ai.onnx")
_SET_ASIDE = "webnn_py.set_aside"  # The converter leaves the nodes of other domains as they are.
_ASSERTION = re.compile(r"\S+:\d+: .*?Assertion `.*?` failed[.:]\s*")
_NO_ADAPTER = re.compile(r"No Adapter (For|\w+ Version \S+ for)")
_FAILURES = (
    RuntimeError,
    IndexError,
    onnx.checker.ValidationError,
    onnx.shape_inference.InferenceError,
    onnx.version_converter.ConvertError,
)


def upgraded(model: ModelProto) -> ModelProto:
    """Return the model with its functions inlined, in `OLDEST_OPSET` or later. The one given is not changed."""
    if model.functions:
        with in_words("ONNX cannot inline the model's functions"):
            model = onnx.inliner.inline_local_functions(model, convert_version=True)
    opset = next((each.version for each in model.opset_import if each.domain in _STANDARD), OLDEST_OPSET)
    if opset >= OLDEST_OPSET:
        return model
    failure = f"ONNX cannot upgrade the model from opset {opset}"
    if opset < 7 and any(node.op_type == "PRelu" for node in _nodes(model.graph)):
        raise NotSupportedError(f"{failure}: the slopes of its PRelu would move from the channels to the last axis")
    with in_words(failure):
        converted = onnx.version_converter.convert_version(_convertible(model, opset), OLDEST_OPSET)
    ranks = _input_ranks(converted)
    if any(ranks.get(name) != rank for name, rank in _input_ranks(model).items()):  # a Scan loses its batch axis
        raise NotSupportedError(f"{failure} without changing its inputs")
    _mend(converted)
    return converted


@contextmanager
def in_words(failure: str) -> Iterator[None]:
    """Refuse what ONNX's C++ fails on. Of a failed assertion, keep the reason and not the source code."""
    try:
        yield
    except _FAILURES as error:
        reason = _NO_ADAPTER.sub("it has no rule for", _ASSERTION.sub("", str(error))).strip()
        raise NotSupportedError(f"{failure}: {reason}" if reason else failure) from None


def _convertible(model: ModelProto, opset: int) -> ModelProto:
    """Copy a model, less what stops the converter though it means the same in the later opset."""
    copy = ModelProto()
    copy.CopyFrom(model)
    copy.ir_version = max(model.ir_version, 4)  # Before that, each weight had to be an input too.
    copy.opset_import.append(onnx.helper.make_opsetid(_SET_ASIDE, 1))
    for node in _nodes(copy.graph):
        if not onnx.defs.has(node.op_type, opset):  # as with the experimental operators, which ONNX has dropped
            node.domain = _SET_ASIDE
        elif node.op_type == "BatchNormalization":  # The shapes of its parameters tell the same.
            _remove_attribute(node, "spatial")
    return copy


def _mend(model: ModelProto) -> None:
    """The converter has Resize always round down, but until opset 11 it rounded up on an axis that shrinks.

    It also leaves a Pad its `value` attribute in the modes that have no use for one.
    """
    for node in _nodes(model.graph):
        node.domain = ""
        if node.op_type == "Pad":
            _remove_attribute(node, "value")
        for attribute in node.attribute:
            if (node.op_type, attribute.name) == ("Resize", "nearest_mode"):
                attribute.s = b"opset_10"


def _nodes(graph: GraphProto) -> Iterator[NodeProto]:
    """Yield the nodes of the standard domain, those that are set aside and those of subgraphs included."""
    for node in graph.node:
        if node.domain in (*_STANDARD, _SET_ASIDE):
            yield node
        for attribute in node.attribute:
            yield from _nodes(attribute.g)


def _remove_attribute(node: NodeProto, name: str) -> None:
    for attribute in [each for each in node.attribute if each.name == name]:
        node.attribute.remove(attribute)


def _input_ranks(model: ModelProto) -> dict[str, int]:
    return {value.name: len(value.type.tensor_type.shape.dim) for value in model.graph.input}
