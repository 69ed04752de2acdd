"""The `maps` decorator. A mapping's signature is the whole of what it accepts, so nothing can be ignored.

    @maps("Squeeze")
    def squeeze(x: Tensor, /, axes: Ints | None = None) -> Tensor: ...

A node's inputs are passed by position and its attributes by name; `axes` above is either, as the opset has it. A node
with anything else is refused, and the linter refuses a parameter that is not used. The annotation says the rest:

    Tensor                    an operand
    Ints, int, float, Array   an attribute, or an input whose values the host must know; an int may be an open size
    Literal[...]              an attribute with one of these values
    Subgraph                  an attribute that is a branch or a body
    None                      an input that must be left out

A mapping returns its output, or yields its outputs in turn, and is only run as far as the node names them.
"""

import inspect
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np

from webnn_py import NotSupportedError
from webnn_py.api.tracing import Size

from ..graph import OnnxGraph, OnnxNode
from ..tensor import Tensor
from ..types import Array

Ints = Sequence[int]
Floats = Sequence[float]
Flag = Literal[0, 1]
Function = TypeVar("Function", bound=Callable[..., Any])


def _integers(x: Tensor) -> list[int]:
    return [number if isinstance(number, Size) else int(number) for number in x.numbers]


_ON_HOST: dict[Any, Callable[[Tensor], Any]] = {
    Ints: _integers,
    int: lambda x: _integers(x)[0] if x.size == 1 else x.known.item(),
    float: lambda x: float(x.known.item()),
    Array: lambda x: x.known,
}


@dataclass
class Subgraph:
    """Each call translates it anew, for these inputs, and returns its outputs."""

    declared: OnnxGraph
    translate: Callable[..., list[Any]]

    def __call__(self, *inputs: Any) -> list[Any]:
        return self.translate(*inputs)


@dataclass
class Mapping:
    function: Callable[..., Any]
    since: int = 0  # the first opset in which the operator means this
    widen: bool = False  # whether to give it 16-bit floats as float32, and round its results once
    empty_from: int | None = None  # the first input that it handles with no elements, as it does all later ones
    structural: bool = False  # whether it only passes values around, sequences included, and computes nothing
    counts_outputs: bool = False  # whether it is told, as `outputs`, how many the node has
    data_inputs: int | None = None  # how many inputs matter for more than their shape and type, if not all

    @cached_property
    def _signature(self) -> inspect.Signature:
        return inspect.signature(self.function)

    @cached_property
    def parameters(self) -> dict[str, inspect.Parameter]:
        return dict(self._signature.parameters)

    @cached_property
    def _choices(self) -> dict[str, tuple[Any, ...]]:
        """The types that each parameter takes."""
        hints = get_type_hints(self.function).items()
        return {name: get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,) for name, hint in hints}

    @cached_property
    def _inputs(self) -> list[inspect.Parameter]:
        return [each for each in self.parameters.values() if each.kind != each.KEYWORD_ONLY]

    def reads_on_host(self, index: int) -> bool:
        return self._input_type(index) in _ON_HOST

    def check(self, node: OnnxNode) -> None:
        """Refuse a node that has anything which the mapping does not take."""
        problems = [*self._attribute_problems(node.attributes), *self._input_problems(node.inputs)]
        if problems:
            raise NotSupportedError("; ".join(problems))
        try:
            self._signature.bind(*node.inputs, **self._keywords(node.attributes, len(node.outputs)))
        except TypeError as error:
            raise NotSupportedError(str(error)) from None

    def call(self, inputs: list[Any], attributes: dict[str, Any], count: int) -> list[Any]:
        """Return the first `count` outputs."""
        narrow = inputs[0].dtype if self.widen and _is_narrow(inputs[0]) else None
        arguments = [self._argument(index, x) for index, x in enumerate(inputs)]
        results = self.function(*arguments, **self._keywords(attributes, count))
        results = list(islice(results, count)) if isinstance(results, Iterator) else [results]
        if len(results) < count:
            raise NotSupportedError(f"it has {count} outputs, of which only {len(results)} are supported")
        return [x.cast(narrow) if narrow and x.dtype == "float32" else x for x in results]

    def _keywords(self, attributes: dict[str, Any], count: int) -> dict[str, Any]:
        return attributes | {"outputs": count} if self.counts_outputs else attributes

    def _input_type(self, index: int) -> Any:
        if index >= len(self._inputs) and not any(each.kind == each.VAR_POSITIONAL for each in self._inputs):
            return NoneType
        return self._choices[self._inputs[min(index, len(self._inputs) - 1)].name][0]

    def _argument(self, index: int, x: Any) -> Any:
        if x is None:
            default = self._inputs[min(index, len(self._inputs) - 1)].default
            return None if default is inspect.Parameter.empty else default
        if self.reads_on_host(index):
            return _ON_HOST[self._input_type(index)](x)
        if self.widen and _is_narrow(x):
            return x.cast("float32") if x.size else x.target.empty(np.dtype("float32"), x.shape)
        return x

    def _attribute_problems(self, attributes: dict[str, Any]) -> Iterator[str]:
        for name, value in attributes.items():
            if name not in self.parameters or self.parameters[name].kind == inspect.Parameter.POSITIONAL_ONLY:
                yield f"attribute {name!r} is not supported"
            elif get_origin(kind := self._choices[name][0]) is Literal and value not in get_args(kind):
                yield f"attribute {name!r} is {value!r}, but must be {' or '.join(map(repr, get_args(kind)))}"

    def _input_problems(self, inputs: list[str]) -> Iterator[str]:
        for index, name in enumerate(inputs):
            if name and self._input_type(index) is NoneType:
                yield f"input {index} ({name!r}) is not supported"
        for name, parameter in zip(inputs, self._inputs, strict=False):
            if not name and parameter.default is parameter.empty and NoneType not in self._choices[parameter.name]:
                yield f"input {parameter.name!r} is missing"


MAPPINGS: dict[str, list[Mapping]] = defaultdict(list)


def maps(*ops: str, **options: Any) -> Callable[[Function], Function]:
    """Declare a function as the mapping of these operators. The options are the fields of `Mapping`."""

    def declare(function: Function) -> Function:
        for op in ops:
            MAPPINGS[op].append(Mapping(function, **options))
        return function

    return declare


def find_mapping(node: OnnxNode) -> Mapping | None:
    earlier = [mapping for mapping in MAPPINGS.get(node.op, ()) if mapping.since <= node.opset]
    return max(earlier, key=lambda mapping: mapping.since, default=None)


def _is_narrow(x: Tensor) -> bool:
    return x.dtype.name in ("float16", "bfloat16")
