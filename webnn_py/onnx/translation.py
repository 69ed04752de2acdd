"""Write a graph to a builder, for inputs of fixed shapes. Shape arithmetic stays on the host."""

from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping, MutableMapping, Sequence
from contextlib import closing, suppress
from functools import cache, partial
from math import prod
from typing import Any, NamedTuple

import numpy as np

from webnn_py import MLGraphBuilder, MLOperand, NotSupportedError

from . import checks, empty, host
from .graph import OnnxGraph, OnnxNode
from .operators import find_mapping
from .operators.declare import Mapping as NodeMapping
from .operators.declare import Subgraph
from .ranges import OutOfRangeError, Range
from .sizes import GROWING, check_size
from .support import SMALL_INPUT, check_node, refusal, why_unmapped
from .tensor import Destination, Tensor
from .types import STORAGE, Array, DType, dtype_of, storage
from .weights import SMALL, Placement, copied

Value = Any  # a Tensor, a list of them, or None for an input that is left out
Scope = MutableMapping[str, Value]
Shape = tuple[int, ...]

_REFUSED = object()  # in place of the outputs of a node that was refused, and of all that depend on them


class Translation(NamedTuple):
    inputs: dict[str, MLOperand]  # those that the builder was given
    outputs: dict[str, MLOperand]
    dtypes: dict[str, DType]  # of all outputs, in order; an operand's own type may only be its storage
    known: dict[str, Array]  # the outputs that the host worked out, which have no operand
    assumed: dict[str, Array]  # the inputs whose values shaped the graph
    input_checks: list[tuple[str, Range, str]]  # for the caller to make: an input, its range, and the node that asks
    errors: dict[str, list[str]]  # for the output, if any, that is not the model's but reports the other checks


def translate(
    graph: OnnxGraph,
    builder: MLGraphBuilder,
    shapes: Mapping[str, Shape],
    values: Mapping[str, Array] | None = None,
    place: Placement = copied,
) -> Translation:
    """Translate for inputs of these shapes, without running anything. A shape may depend on the small `values`.

    A caller that has `values` also checks those that are indices, which spares the device.
    """
    with closing(Destination(builder, place)) as target:
        return _translate(graph, target, shapes, values)


def _translate(
    graph: OnnxGraph, target: Destination, shapes: Mapping[str, Shape], values: Mapping[str, Array] | None
) -> Translation:
    translator = _Translator(target)
    inputs = {}
    for name, shape in shapes.items():
        dtype = graph.inputs[name].dtype
        assert dtype is not None
        inputs[name] = translator.input(name, dtype, shape, (values or {}).get(name))
    results = translator.run(graph, inputs)
    outputs = dict(zip((name for name, _ in graph.outputs), results, strict=True))
    translator.refusals += _output_refusals(graph, outputs)
    if translator.refusals:
        given = ", ".join(f"{name} {list(shape)}" for name, shape in shapes.items())
        raise refusal(f"the model on {given or 'no inputs'}", translator.refusals)
    known = {name: x.known for name, x in outputs.items() if x.fixed and (not x.size or x.dtype.name not in STORAGE)}
    operands = {name: _output(x, name) for name, x in outputs.items() if name not in known}
    dtypes = {name: x.dtype for name, x in outputs.items()}
    input_checks, errors = [] if values is None else checks.take_input_checks(target), {}
    if target.checks:
        name = "index check"
        while name in outputs or name in graph.inputs:
            name += "'"
        number, errors[name] = checks.verdict(target)
        operands[name] = number.operand
    return Translation(translator.inputs, operands, dtypes, known, translator.assumed, input_checks, errors)


def _output_refusals(graph: OnnxGraph, outputs: Mapping[str, Value]) -> Iterator[str]:
    for name, port in graph.outputs:
        x = outputs[name]
        if isinstance(x, list):
            yield f"output {name!r}: it is a sequence"
        elif x is not _REFUSED and port.dtype is not None and x.dtype != port.dtype:
            yield f"output {name!r}: the model declares it as {port.dtype}, but computes {x.dtype}"


def _output(x: Tensor, name: str) -> MLOperand:
    """A graph's output may be neither an input nor a constant."""
    return x.target.builder.reshape(x.operand, x.shape, label=name) if x.is_leaf else x.operand


class _Translator:
    def __init__(self, target: Destination) -> None:
        self.target = target
        self.inputs: dict[str, MLOperand] = {}
        self.assumed: dict[str, Array] = {}
        self.refusals: list[str] = []

    def input(self, name: str, dtype: DType, shape: Shape, value: Array | None) -> Tensor:
        def emit() -> MLOperand:
            self.inputs[name] = self.target.builder.input(name, data_type=storage(dtype), shape=shape)
            return self.inputs[name]

        def assume() -> Array:
            return self.assumed.setdefault(name, np.array(value))

        if 0 in shape:
            return self.target.constant(np.empty(shape, dtype))
        small = value is not None and prod(shape) <= SMALL_INPUT
        return Tensor(self.target, dtype, shape, emit, assume if small else None, origin=name)

    def run(self, graph: OnnxGraph, outer: Scope) -> list[Value]:
        """Translate every node that can be, and note why the others cannot."""
        given = {name for name in graph.inputs if name in outer}  # in place of an initializer
        weights = {name: self.target.weight(weight) for name, weight in graph.weights.items() if name not in given}
        scope: Scope = ChainMap(weights, outer)
        for node in graph.nodes:
            names = list(filter(None, node.outputs))
            results: Sequence[Value] = [_REFUSED] * len(names)
            if not any(scope[name] is _REFUSED for name in node.reads):
                self.target.label = node.name
                try:
                    results = self._node(node, [scope[name] if name else None for name in node.inputs], scope)
                except (NotSupportedError, TypeError, ValueError, IndexError, ArithmeticError) as error:
                    if isinstance(error, OutOfRangeError) and self.target.reached is None:
                        raise
                    self.refusals.append(f"node {node}: {str(error).removeprefix(f'[{node.name}] ')}")
            scope.update(zip(names, results, strict=True))
        return [scope[name] for name, _ in graph.outputs]

    def _node(self, node: OnnxNode, inputs: list[Value], scope: Scope) -> list[Value]:
        """Return the outputs that the node names."""
        check_node(node)
        mapping, given = find_mapping(node), [x for x in inputs if x is not None]
        if not all(isinstance(x, Tensor) for x in given) and not (mapping and mapping.structural):
            raise NotSupportedError("it takes a sequence")
        if node.op in GROWING:
            _check_growth(node, mapping, inputs)
        if mapping and mapping.structural:
            return self._mapped(node, mapping, inputs, scope)
        fixed = all(x.fixed for x in given) and host.can_evaluate(node)
        dtypes = [x.dtype for x in given] + ([dtype_of(node.attributes["to"])] if node.op == "Cast" else [])
        host_only = any(dtype.name not in STORAGE for dtype in dtypes) or not (mapping or host.can_expand(node))
        arithmetic = node.op in host.SHAPE_ARITHMETIC and all(x.at_hand and x.size <= SMALL for x in given)
        if node.op in host.GENERATORS or (fixed and (host_only or arithmetic)):
            with suppress(OutOfRangeError):  # which is for the mapping's own check to report
                return [self.target.constant(array) for array in _evaluate(node, inputs)]
        if not mapping:
            if not host.can_expand(node):
                raise NotSupportedError(why_unmapped(node))
            return self._expanded(node, inputs)
        data = [x for index, x in enumerate(inputs) if x is not None and not mapping.reads_on_host(index)]
        mapped = partial(self._mapped, node, mapping, scope=scope)
        if not all(x.size for x in data[: mapping.empty_from]):
            return [self.target.constant(array) for array in empty.results(node, inputs, data, mapped)]
        return _traceable(node, inputs, data, mapped(inputs))

    def _mapped(self, node: OnnxNode, mapping: NodeMapping, inputs: list[Value], scope: Scope) -> list[Value]:
        attributes = {
            name: Subgraph(value, partial(self._call, value, scope)) if isinstance(value, OnnxGraph) else value
            for name, value in node.attributes.items()
        }
        mapping.check(node)
        results = mapping.call(inputs, attributes, len(node.outputs))
        named = [result for name, result in zip(node.outputs, results, strict=True) if name]
        return [self.target.constant(result) if isinstance(result, np.ndarray) else result for result in named]

    def _call(self, subgraph: OnnxGraph, scope: Scope, *arguments: Value) -> list[Value]:
        """Translate a branch or a body, whose refusals become that of the node which holds it."""
        inner, label = _Translator(self.target), self.target.label
        results = inner.run(subgraph, ChainMap(dict(zip(subgraph.inputs, arguments, strict=True)), scope))
        self.target.label = label
        if inner.refusals:
            raise NotSupportedError("within it, " + "; ".join(inner.refusals))
        return results

    def _expanded(self, node: OnnxNode, inputs: list[Value]) -> list[Value]:
        body = host.expand(node, inputs)
        for inner in body.nodes:
            inner.name = node.name
        return self._call(body, {}, *(x for x in inputs if x is not None))


def _check_growth(node: OnnxNode, mapping: NodeMapping | None, inputs: list[Value]) -> None:
    values = {i: x.known for i, x in enumerate(inputs) if x is not None and (not mapping or mapping.reads_on_host(i))}
    for dtype, shape in host.infer(node, inputs, values):
        check_size(dtype, shape)


def _evaluate(node: OnnxNode, inputs: list[Value]) -> list[Array]:
    return host.evaluate(node, [None if x is None else x.known for x in inputs])


def _traceable(node: OnnxNode, inputs: list[Value], data: list[Tensor], results: list[Tensor]) -> list[Tensor]:
    """Let the host work out these results too, should a shape turn out to depend on them."""
    fixed = all(x.fixed for x in data) and host.can_evaluate(node)
    small = node.op in host.SHAPE_ARITHMETIC and all(x.evaluate and (x.fixed or x.size <= SMALL) for x in data)
    evaluate: Callable[[], list[Array]] = cache(lambda: _evaluate(node, inputs))

    def traced(index: int, result: Tensor) -> Tensor:
        if result.fixed or result.evaluate or result.origin:  # a constant, or one of the inputs as it came
            return result
        if fixed or small:
            result.evaluate, result.fixed, result.sources = lambda: evaluate()[index], fixed, data
        if node.op in host.RESHAPING and data[0].dtype.kind == "i" and result.dtype in ("int32", "int64"):
            result.origin = data[0].origin
        return result

    return [traced(index, result) for index, result in enumerate(results)]
