"""The `operator` decorator: the checks that every builder method shares, and its entry in the support limits."""

import inspect
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, wraps
from typing import Any, TypeVar, cast, get_type_hints

from ..errors import NotSupportedError
from ..ir import pointwise
from ..ir.node import Node
from ..ir.types import DataType
from .arguments import Converter, converter
from .limits import MAX_OPERATORS, Operand, check_size

Method = TypeVar("Method", bound=Callable[..., Any])

# Control characters, and those that reorder text, would let a label disguise the message around it.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda match: f"\\u{ord(match[0]):04X}", text)


def camel_case(name: str) -> str:
    """Return the IDL's spelling of a Python name."""
    return re.sub("_(gpu$|nd$|nan$|.)", lambda m: "NaN" if m[1] == "nan" else m[1].upper(), name)


def snake_case(name: str) -> str:
    """Return Python's spelling of an IDL name."""
    return re.sub("GPU$|ND$|NaN$|[A-Z]", lambda match: f"_{match[0].lower()}", name)


@contextmanager
def blame(title: str) -> Iterator[None]:
    """Start the message of a refusal with the call that caused it."""
    try:
        yield
    except (TypeError, NotSupportedError) as error:
        raise type(error)(f"{title}: {error}").with_traceback(error.__traceback__) from None


class OpSet:
    """The state that operators need from a builder."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._operands: dict[Node, str] = {}  # what this builder handed out, and the call that made each
        self._operator_count = 0
        self._composing = False

    def _check_open(self) -> None:
        raise NotImplementedError

    def _check_own(self, node: Node, name: str) -> None:
        if node not in self._operands:
            raise TypeError(f"{name} was not returned by a method of this builder")

    def _count_operators(self, count: int) -> None:
        if self._operator_count + count > MAX_OPERATORS:
            raise NotSupportedError(f"the graph would pass the limit of {MAX_OPERATORS} operators")
        self._operator_count += count


class Declaration:
    """One operator: its method, and the limits of its operands."""

    def __init__(self, method: Callable[..., Any], limits: dict[str, Operand], widen: bool) -> None:
        self.method, self.widen, self.name = method, widen, camel_case(method.__name__)
        self.limits = limits
        if not any(name.startswith("output") for name in limits):
            self.limits = {**limits, "output": next(iter(limits.values()))}

    @cached_property
    def _signature(self) -> tuple[inspect.Signature, dict[str, Converter]]:
        """Read the annotations at first use, which keeps the import quick."""
        hints = get_type_hints(self.method, include_extras=True)
        signature = inspect.signature(self.method)
        return signature, {name: converter(hints[name]) for name in list(signature.parameters)[1:]}

    def call(self, builder: OpSet, positional: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        builder._check_open()
        label = keywords.get("label")
        title = f"[{printable(label)}] {self.name}" if label and isinstance(label, str) else self.name
        outermost = not builder._composing
        with blame(title):
            signature, converters = self._signature
            given = list(signature.bind(builder, *positional, **keywords).arguments.items())[1:]
            arguments = {name: converters[name](value, name) for name, value in given}
            narrow = "float16" in self._check_operands(builder, arguments) and self.widen
            if narrow:
                arguments = {name: _map_nodes(pointwise.widen, value) for name, value in arguments.items()}
            builder._count_operators(1)
            builder._composing = True
            try:
                result = self.method(builder, **arguments)
            finally:
                builder._composing = not outermost

            def finish(node: Node) -> Node:
                if narrow and node.data_type == "float32":
                    node = pointwise.labelled_as(node, "float16")
                if outermost:
                    check_size(node.data_type, node.shape, builder._max_bytes, "the output")
                    if node in builder._operands:
                        node = pointwise.copy(node)
                    builder._operands[node] = title
                return node

            return _map_nodes(finish, result)

    def _check_operands(self, builder: OpSet, arguments: dict[str, Any]) -> set[DataType]:
        """Hold each operand to its limits, and return the data types among them."""
        leaders: dict[tuple[DataType, ...], tuple[str, Node]] = {}
        for name, value in arguments.items():
            for node in value if isinstance(value, tuple) else [value]:
                if not isinstance(node, Node):
                    continue
                if not builder._composing:
                    builder._check_own(node, name)
                self.limits[name].check(node, name)
                leader_name, leader = leaders.setdefault(self.limits[name].data_types, (name, node))
                if node.data_type != leader.data_type:
                    raise TypeError(f"{name} is {node.data_type}, but {leader_name} is {leader.data_type}")
        return {node.data_type for _, node in leaders.values()}


def operator(*, widen: bool = True, **limits: Operand) -> Callable[[Method], Method]:
    """Declare a builder method, with the limits of each operand by name.

    Operands declared with the same set of types must agree in type. The output has the first operand's limits
    unless `output` says otherwise. The method sees float16 operands as float32, and its float32 results are
    rounded once at the end; a method that only moves or selects elements turns that off with `widen=False`.
    """

    def declare(method: Method) -> Method:
        declaration = Declaration(method, limits, widen)

        @wraps(method)
        def checked(self: OpSet, *positional: Any, **keywords: Any) -> Any:
            return declaration.call(self, positional, keywords)

        vars(checked)["declaration"] = declaration
        return cast(Method, checked)

    return declare


def declarations(op_set: type[OpSet]) -> dict[str, Declaration]:
    """Find the operators of a builder class, by method name."""
    members = ((name, getattr(op_set, name)) for name in dir(op_set))
    return {name: member.declaration for name, member in members if hasattr(member, "declaration")}


def _map_nodes(function: Callable[[Node], Node], value: Any) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(_map_nodes(function, item) for item in value)
    return function(value) if isinstance(value, Node) else value
