"""The `operator` decorator: the checks that every builder method shares, and its entry in the support limits."""

import inspect
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, cached_property, partial, wraps
from types import NoneType, TracebackType
from typing import Any, TypeVar, cast, get_type_hints

from ..errors import NotSupportedError
from ..ir import pointwise
from ..ir.graph import label
from ..ir.node import Node
from ..ir.types import DataType
from .arguments import Converter, converter
from .handle import Handle
from .limits import MAX_OPERATORS, Operand, check_size

Method = TypeVar("Method", bound=Callable[..., Any])

# Control characters, and those that reorder text, would let a label disguise the message around it.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_QUOTED_OR_NAME = r"""(?<!\w)'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|\b([a-z][a-z0-9]*(?:_[a-z0-9]+)+)\b"""
_ABOUT_LABEL = "`label` names this call in errors, in `MLGraph.inspect` and in profiles."


def printable(text: str) -> str:
    if text.isprintable():
        return text
    return _UNPRINTABLE.sub(lambda match: f"\\u{ord(match[0]):04X}", text)


@cache
def camel_case(name: str) -> str:
    """Return the IDL's spelling of a Python name."""
    return re.sub("_(gpu$|nd$|nan$|.)", lambda m: "NaN" if m[1] == "nan" else m[1].upper(), name)


@cache
def snake_case(name: str) -> str:
    """Return Python's spelling of an IDL name."""
    return re.sub("GPU$|ND$|NaN$|[A-Z]", lambda match: f"_{match[0].lower()}", name)


def _in_idl_spelling(message: str) -> str:
    """Respell the Python names in a message. What is in quotes is the user's own text, and stays."""
    return re.sub(_QUOTED_OR_NAME, lambda match: camel_case(match[1]) if match[1] else match[0], message)


class blame:  # It reads as a function, but a generator would cost a tenth of a call.
    """Start the message of a refusal with the call that caused it, after that call's "[label] " if it has one."""

    def __init__(self, title: str, prefix: str = "") -> None:
        self._title, self._prefix = title, prefix

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        if isinstance(error, (TypeError, NotSupportedError)):
            raise _blamed(error, self._title, self._prefix) from None


def _blamed(error: Exception, title: str, prefix: str) -> Exception:
    """Messages are written with Python's names. The error's `idl_message` is the same with the IDL's, for a page."""
    blamed = type(error)(f"{prefix}{title}: {error}")
    cause = getattr(error, "idl_message", None) or _in_idl_spelling(str(error))
    vars(blamed)["idl_message"] = f"{prefix}{_in_idl_spelling(title)}: {cause}"
    return blamed.with_traceback(error.__traceback__)


@contextmanager
def blame_from_title(op_set: "type[OpSet]") -> Iterator[None]:
    """Respell a refusal of the compiler's, which starts with a node's title, as in "[stem] convTranspose2d: "."""
    try:
        yield
    except NotSupportedError as error:
        methods = {declaration.name: name for name, declaration in declarations(op_set).items()}
        if not (parts := re.fullmatch(rf"(\[.*\] |)({'|'.join(methods)}): (.*)", str(error), re.DOTALL)):
            raise
        with blame(methods[parts[2]], parts[1]):
            raise NotSupportedError(parts[3]) from None


class OpSet:
    """The state that operators need from a builder."""

    def __init__(self) -> None:
        self._operator_count = 0
        self._composing = False  # whether an operator's method is running, which deals in nodes and not in handles
        self._leaves: set[Node] = set()  # its inputs and constants

    def _check_open(self) -> None:
        raise NotImplementedError

    def _hand_out(self, node: Node) -> Node:
        self._leaves.add(node)
        return node if self._composing else Handle(node, self, "")

    def _take_in(self, operand: Node, name: str) -> Node:
        if isinstance(operand, Handle) and operand.builder() is self:
            return operand.sources[0]
        if not isinstance(operand, Handle) and (self._composing or operand in self._leaves):
            return operand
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
    def _parameters(self) -> dict[str, Converter]:
        """Read the annotations at first use, which keeps the import quick."""
        hints = get_type_hints(self.method, include_extras=True)
        return {name: converter(hints[name]) for name in list(inspect.signature(self.method).parameters)[1:]}

    def call(self, builder: OpSet, positional: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        """A model makes thousands of calls, and in Pyodide each Python function that one enters costs a microsecond."""
        builder._check_open()
        given = keywords.get("label")
        prefix = f"[{printable(given)}] " if given and isinstance(given, str) else ""
        try:
            arguments = self._converted(builder, positional, keywords)
            narrow = self._take_operands(builder, arguments)
            builder._count_operators(1)
            nested, builder._composing = builder._composing, True
            try:
                result = self.method(builder, **arguments)
            finally:
                builder._composing = nested
            if isinstance(result, Node):
                return _finished(builder, prefix + self.name, narrow, result)
            return _map_nodes(partial(_finished, builder, prefix + self.name, narrow), result)
        except (TypeError, NotSupportedError) as error:
            raise _blamed(error, self.method.__name__, prefix) from None

    def _converted(self, builder: OpSet, positional: tuple[Any, ...], keywords: dict[str, Any]) -> dict[str, Any]:
        """Give each argument its parameter's name and its plain form, in the parameters' order."""
        parameters = self._parameters
        named = dict(zip(parameters, positional, strict=False), **keywords)
        complete = len(positional) == self.method.__code__.co_argcount - 1 == len(named) - len(keywords)
        if not (complete and keywords.keys() <= parameters.keys()):
            named = inspect.signature(self.method).bind(builder, *positional, **keywords).arguments
        return {name: convert(named[name], name) for name, convert in parameters.items() if name in named}

    def _take_operands(self, builder: OpSet, arguments: dict[str, Any]) -> bool:
        """Put each operand's node in its place, held to its limits. Tell whether float16 ones were widened."""
        leaders: dict[tuple[DataType, ...], tuple[str, DataType]] = {}
        narrow = False

        def take(operand: Node) -> Node:
            nonlocal narrow
            node, limits = builder._take_in(operand, name), self.limits[name]
            limits.check(node, name)
            leader, data_type = leaders.setdefault(limits.data_types, (name, node.data_type))
            if node.data_type != data_type:
                raise TypeError(f"{name} is {node.data_type}, but {leader} is {data_type}")
            if data_type == "float16" and self.widen:
                narrow = True
                return pointwise.widen(node)
            return node

        for name, value in arguments.items():
            if isinstance(value, Node):
                arguments[name] = take(value)
            elif isinstance(value, tuple) and value and isinstance(value[0], (Node, tuple, NoneType)):
                arguments[name] = _map_nodes(take, value)
        return narrow


def _finished(builder: OpSet, title: str, narrow: bool, node: Node) -> Node:
    """Make a method's result its caller's."""
    if isinstance(node, Handle):
        node = node.source
    if narrow and node.data_type == "float32":
        node = pointwise.labelled_as(node, "float16")
    if builder._composing:
        return node
    check_size(node.data_type, node.shape, "the output")
    label(node, title)
    return Handle(node, builder, title)


def operator(*, widen: bool = True, **limits: Operand) -> Callable[[Method], Method]:
    """Declare a builder method, with the limits of each operand by name.

    Operands declared with the same set of types must agree in type. The output has the first operand's limits
    unless `output` says otherwise. The method sees float16 operands as float32, and its float32 results
    count as float16; a method that only moves or selects elements turns that off with `widen=False`.
    """

    def declare(method: Method) -> Method:
        declaration = Declaration(method, limits, widen)

        @wraps(method)
        def checked(self: OpSet, *positional: Any, **keywords: Any) -> Any:
            return declaration.call(self, positional, keywords)

        if method.__doc__ and "label" in (method.__kwdefaults__ or ()):
            checked.__doc__ = f"{inspect.cleandoc(method.__doc__)}\n\n{_ABOUT_LABEL}"
        vars(checked)["declaration"] = declaration
        return cast(Method, checked)

    return declare


def declarations(op_set: type[OpSet]) -> dict[str, Declaration]:
    """Find the operators of a builder class, by method name."""
    members = ((name, getattr(op_set, name)) for name in dir(op_set))
    return {name: member.declaration for name, member in members if hasattr(member, "declaration")}


def _map_nodes(function: Callable[[Node], Node], value: Any) -> Any:
    if isinstance(value, Node):
        return function(value)
    return type(value)([_map_nodes(function, item) for item in value]) if isinstance(value, (list, tuple)) else value
