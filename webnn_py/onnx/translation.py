"""Write a graph to a builder, for inputs whose sizes may be open. Shape arithmetic stays on the host."""

from collections import ChainMap
from collections.abc import Callable, Collection, Iterator, Mapping, MutableMapping, Sequence
from contextlib import closing, suppress
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from webnn_py import MLGraphBuilder, MLOperand, NotSupportedError
from webnn_py.api.tracing import most

from . import checks, empty, host
from .generators import OPEN_GENERATORS
from .graph import OnnxGraph, OnnxNode, Port
from .operators import find_mapping
from .operators.declare import Mapping as NodeMapping
from .operators.declare import Subgraph
from .ranges import OutOfRangeError, Range
from .sizes import GROWING, GROWING_ON_DEVICE, check_size
from .support import check_node, refusal, why_unmapped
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
    known: dict[str, Array]  # the outputs of a type that only the host has, which have no operand
    empty: dict[str, Shape]  # nor have these
    assumed: set[str]  # the inputs whose values shaped the graph
    input_checks: list[tuple[str, Range, str]]  # for the caller to make: an input, its range, and the node that asks
    faults: dict[str, list[tuple[Range, str]]]  # for the output, if any, that reports the other checks

    @property
    def errors(self) -> dict[str, list[str]]:
        """The faults as messages."""
        return {name: [allowed.fault(node) for allowed, node in faults] for name, faults in self.faults.items()}


def translate(
    graph: OnnxGraph,
    builder: MLGraphBuilder,
    shapes: Mapping[str, Shape],
    values: Mapping[str, Callable[[], Array]] | None = None,
    place: Placement = copied,
    states: Collection[str] = (),
    checks_inputs: bool = False,
) -> Translation:
    """Translate for inputs of these shapes, without running anything. A shape may depend on the `values` of some.

    A caller that `checks_inputs` holds those that are indices to their ranges, unless they are `states`.
    """
    with closing(Destination(builder, place)) as target:
        translator = _Translator(target)
        inputs = {
            name: translator.input(name, graph.inputs[name], shape, (values or {}).get(name), name in states)
            for name, shape in shapes.items()
        }
        outputs = dict(zip((name for name, _ in graph.outputs), translator.run(graph, inputs), strict=True))
        if refusals := [*translator.refusals, *_output_refusals(graph, outputs)]:
            given = ", ".join(f"{name} {list(shape)}" for name, shape in shapes.items())
            raise refusal(f"the model on {given or 'no inputs'}", refusals)
        return translator.finish(outputs, verdict_name(graph), checks_inputs)


def verdict_name(graph: OnnxGraph) -> str:
    """Name the output that is not the model's, but reports the checks on the device."""
    name = "index check"
    while name in dict(graph.outputs) or name in graph.inputs:
        name += "'"
    return name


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
        self.assumed: set[str] = set()
        self.refusals: list[str] = []

    def input(self, name: str, port: Port, shape: Shape, value: Callable[[], Array] | None, is_state: bool) -> Tensor:
        dtype = np.dtype(port.dtype)

        def emit() -> MLOperand:
            self.inputs[name] = self.target.builder.input(name, data_type=storage(dtype), shape=shape)
            return self.inputs[name]

        def assume(value: Callable[[], Array]) -> Array:
            self.assumed.add(name)
            return value()

        if 0 in shape:
            return self.target.empty(dtype, shape)
        if is_state:
            return Tensor(self.target, dtype, shape, emit, is_state=True)
        return Tensor(self.target, dtype, shape, emit, value and partial(assume, value), origin=name)

    def finish(self, outputs: Mapping[str, Tensor], verdict: str, checks_inputs: bool) -> Translation:
        empty = {name: x.shape for name, x in outputs.items() if not x.size}
        filled = {name: x for name, x in outputs.items() if name not in empty}
        known = {name: x.known for name, x in filled.items() if x.fixed and x.dtype.name not in STORAGE}
        operands = {name: _output(x, name) for name, x in filled.items() if name not in known}
        dtypes = {name: x.dtype for name, x in outputs.items()}
        input_checks, faults = checks.take_input_checks(self.target) if checks_inputs else [], {}
        if self.target.checks:
            number, faults[verdict] = checks.verdict(self.target)
            operands[verdict] = number.operand
        return Translation(self.inputs, operands, dtypes, known, empty, self.assumed, input_checks, faults)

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
        is_open = node.op in GROWING and any(x.is_open for x in given)
        if is_open and node.op in OPEN_GENERATORS and (made := OPEN_GENERATORS[node.op](*inputs, **node.attributes)):
            return _traceable(node, inputs, [], [made])
        if node.op in GROWING and not (is_open and node.op in GROWING_ON_DEVICE):
            _check_growth(node, mapping, inputs)
        if mapping and mapping.structural:
            return self._mapped(node, mapping, inputs, scope)
        fixed = all(x.fixed for x in given) and host.can_evaluate(node)
        dtypes = [x.dtype for x in given] + ([dtype_of(node.attributes["to"])] if node.op == "Cast" else [])
        host_only = fixed and (
            any(each.name not in STORAGE for each in dtypes) or not (mapping or host.can_expand(node))
        )
        arithmetic = node.op in host.SHAPE_ARITHMETIC and all(x.at_hand and x.size <= SMALL for x in given)
        if node.op in host.GENERATORS or host_only or (fixed and arithmetic):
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
        return [_listed(node, given, x) for x in _traceable(node, inputs, data, mapped(inputs))]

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
    small = node.op in host.SHAPE_ARITHMETIC and all(x.evaluate and (x.fixed or most(x.size) <= SMALL) for x in data)
    follows_sizes = fixed and any(x.is_open for x in inputs if x is not None)
    evaluate: Callable[[], list[Array]] = cache(lambda: _evaluate(node, inputs))

    def traced(index: int, result: Tensor) -> Tensor:
        if result.fixed or result.evaluate or result.origin:  # a constant, or one of the inputs as it came
            return result
        if fixed or small:
            result.evaluate, result.fixed, result.sources = lambda: evaluate()[index], fixed, data
        if follows_sizes:
            result.follows_sizes = True
            if node.op in host.SELECTING and data[0].dtype.kind == "i" and result.dtype in ("int32", "int64"):
                result.extremes = data[0].extremes if data[0].is_open else partial(_extremes, data[0])
        if node.op in host.RESHAPING and data[0].dtype.kind == "i" and result.dtype in ("int32", "int64"):
            result.origin = data[0].origin
        return result

    return [traced(index, result) for index, result in enumerate(results)]


def _extremes(x: Tensor) -> tuple[int, int]:
    return int(x.known.min()), int(x.known.max())


def _listed(node: OnnxNode, given: list[Tensor], result: Tensor) -> Tensor:
    """Work out integer arithmetic on open sizes at once. Much of it gives constants, as a shape's last size is."""
    if not (result.follows_sizes and result.listed is None and node.op in host.SHAPE_ARITHMETIC):
        return result
    is_small = not result.has_open_shape and result.size <= SMALL
    if is_small and result.dtype.kind in "iub" and all(x.at_hand or x.listed is not None for x in given):
        return result.target.listed(result.numbers, result.dtype, result.shape)
    return result
