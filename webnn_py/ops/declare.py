"""The `operator` decorator: the checks that every builder method shares, and its entry in the support limits."""

import inspect
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, cached_property, partial, wraps
from types import NoneType
from typing import Any, ParamSpec, Protocol, cast, get_type_hints, overload
from weakref import ref

from ..errors import NotSupportedError, blame_of, blamed
from ..ir import pointwise
from ..ir.graph import label
from ..ir.node import Constant, Node
from ..ir.types import DataType
from .arguments import Converter, converter
from .limits import MAX_OPERATORS, Operand, check_size
from .operand import CoreOperand, MLOperand

P = ParamSpec("P")

# Control characters, and those that reorder text, would let a label disguise the message around it.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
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


class Recorder(Protocol):
    """Takes the calls on operands with named dimensions, which have no nodes yet."""

    def record(self, builder: "OpSet", declaration: "Declaration", given: Mapping[str, Any]) -> Any:
        """Return the call's operands, or None to have it made as usual."""


class Draft:
    """The state that operators need from a builder."""

    def __init__(self, builder: "OpSet") -> None:
        self.owner = ref(builder)
        self.operator_count = 0
        self.composing = False  # whether an op set's method is running, whose calls are parts of one operator
        self.recorder: Recorder | None = None

    def check_open(self) -> None:
        raise NotImplementedError

    def constant_values(self, constant: Constant) -> Sequence[float] | None:
        """List the elements of a constant, if the host has them."""
        raise NotImplementedError

    @contextmanager
    def trying(self) -> Iterator[None]:
        """Within this, calls leave no mark on the graph: they are neither counted nor labelled."""
        count, self.composing = self.operator_count, True
        try:
            yield
        finally:
            self.operator_count, self.composing = count, False

    def node_of(self, operand: MLOperand, name: str) -> Node:
        if operand.owner is self.owner or (self.composing and operand.owner is None):
            return operand.node
        raise TypeError(f"{name} was not returned by a method of this builder")

    def count_operators(self, count: int) -> None:
        if self.operator_count + count > MAX_OPERATORS:
            raise NotSupportedError(f"the graph would pass the limit of {MAX_OPERATORS} operators")
        self.operator_count += count


class OpSet:
    """A class whose methods are operators."""

    internal: Draft


class Declaration:
    """One operator: its method, and the limits of its operands."""

    def __init__(self, method: Callable[..., Any], limits: dict[str, Operand], widen: bool) -> None:
        self.method, self.widen, self.name = method, widen, camel_case(method.__name__)
        self.limits = limits
        self._positional = inspect.unwrap(method).__code__.co_argcount - 1
        if not any(name.startswith("output") for name in limits):
            self.limits = {**limits, "output": next(iter(limits.values()))}

    @cached_property
    def _parameters(self) -> dict[str, Converter]:
        """Read the annotations at first use, which keeps the import quick."""
        hints = get_type_hints(self.method, include_extras=True)
        return {name: converter(hints[name]) for name in list(inspect.signature(self.method).parameters)[1:]}

    def call(self, builder: OpSet, positional: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        """A model makes thousands of calls, and in Pyodide each Python function that one enters costs a microsecond."""
        draft = builder.internal
        draft.check_open()
        if draft.recorder and not draft.composing:
            try:
                arguments = self._converted(builder, positional, keywords)
            except TypeError as error:
                raise self.refusal(keywords, str(error)) from None
            if (recorded := draft.recorder.record(builder, self, arguments)) is not None:
                return recorded
        given = keywords.get("label")
        prefix = f"[{printable(given)}] " if given and isinstance(given, str) else ""
        try:
            arguments = self._converted(builder, positional, keywords)
            narrow = self._take_operands(draft, arguments)
            draft.count_operators(1)
            result = self.method(builder, **arguments)
            if isinstance(result, Node):
                return _finished(draft, prefix + self.name, narrow, result)
            return map_nested(partial(_finished, draft, prefix + self.name, narrow), Node, result)
        except (TypeError, NotSupportedError) as error:
            raise blamed(error, self.method.__name__, prefix) from None

    def call_by_name(self, builder: OpSet, arguments: Mapping[str, Any]) -> Any:
        """Make a call again, from its converted arguments."""
        named = list(arguments.items())
        return self.call(builder, tuple([x for _, x in named[: self._positional]]), dict(named[self._positional :]))

    def refusal(self, keywords: Mapping[str, Any], cause: str) -> Exception:
        """Make the TypeError of a call."""
        given = keywords.get("label")
        prefix = f"[{printable(given)}] " if given and isinstance(given, str) else ""
        return blamed(TypeError(cause), self.method.__name__, prefix)

    def _converted(self, builder: OpSet, positional: tuple[Any, ...], keywords: dict[str, Any]) -> dict[str, Any]:
        """Give each argument its parameter's name and its plain form, in the parameters' order."""
        parameters = self._parameters
        named = dict(zip(parameters, positional, strict=False), **keywords)
        complete = len(positional) == self._positional == len(named) - len(keywords)
        if not (complete and keywords.keys() <= parameters.keys()):
            named = inspect.signature(self.method).bind(builder, *positional, **keywords).arguments
        return {name: convert(named[name], name) for name, convert in parameters.items() if name in named}

    def _take_operands(self, draft: Draft, arguments: dict[str, Any]) -> bool:
        """Put each operand's node in its place, held to its limits. Tell whether float16 ones were widened."""
        leaders: dict[tuple[DataType, ...], tuple[str, DataType]] = {}
        narrow = False

        def take(operand: MLOperand) -> Node:
            nonlocal narrow
            node, limits = draft.node_of(operand, name), self.limits[name]
            limits.check(node, name)
            leader, data_type = leaders.setdefault(limits.data_types, (name, node.data_type))
            if node.data_type != data_type:
                raise TypeError(f"{name} is {node.data_type}, but {leader} is {data_type}")
            if data_type == "float16" and self.widen:
                narrow = True
                return pointwise.widen(node)
            return node

        for name, value in arguments.items():
            if isinstance(value, MLOperand):
                arguments[name] = take(value)
            elif isinstance(value, tuple) and value and isinstance(value[0], (MLOperand, tuple, NoneType)):
                arguments[name] = map_nested(take, MLOperand, value)
        return narrow


def _finished(draft: Draft, title: str, narrow: bool, node: Node) -> MLOperand:
    """Make a method's result its caller's."""
    if narrow and node.data_type == "float32":
        node = pointwise.labelled_as(node, "float16")
    if draft.composing:
        return CoreOperand(node, None, True)
    check_size(node.data_type, node.shape, "the output")
    label(node, title)
    return MLOperand(node, draft.owner, True)


class _Decorator(Protocol):
    @overload
    def __call__(self, method: Callable[P, Node], /) -> Callable[P, MLOperand]: ...
    @overload
    def __call__(self, method: Callable[P, list[Node]], /) -> Callable[P, list[MLOperand]]: ...


def operator(*, widen: bool = True, **limits: Operand) -> _Decorator:
    """Like `op_sets.operator`, for a method that takes and returns nodes, and calls no other operator."""

    def declare(method: Callable[..., Any]) -> Callable[..., Any]:
        declaration = Declaration(method, limits, widen)

        @wraps(method)
        def checked(self: OpSet, *positional: Any, **keywords: Any) -> Any:
            return declaration.call(self, positional, keywords)

        if method.__doc__ and "label" in (inspect.unwrap(method).__kwdefaults__ or ()):
            checked.__doc__ = f"{inspect.cleandoc(method.__doc__)}\n\n{_ABOUT_LABEL}"
        vars(checked)["declaration"] = declaration
        return checked

    return cast(_Decorator, declare)


def declarations(op_set: type[OpSet]) -> dict[str, Declaration]:
    """Find the operators of a builder class, by method name."""
    members = ((name, getattr(op_set, name)) for name in dir(op_set))
    return {name: member.declaration for name, member in members if hasattr(member, "declaration")}


@contextmanager
def blame_from_title(op_set: type[OpSet]) -> Iterator[None]:
    """The compiler blames a node's title, which ends in the IDL's name for an operator. Blame its method instead."""
    try:
        yield
    except NotSupportedError as error:
        calls, cause = blame_of(error)
        if len(calls) != 1:
            raise
        ((_, title),) = calls
        name = title.rpartition(" ")[2]
        methods = {declaration.name: method for method, declaration in declarations(op_set).items()}
        raise blamed(NotSupportedError(cause), methods.get(name, name), title.removesuffix(name)) from None


def map_nested(function: Callable[[Any], Any], kind: type | tuple[type, ...], value: Any) -> Any:
    """Apply the function to a value of this kind, or to those within lists and tuples."""
    if isinstance(value, kind):
        return function(value)
    if isinstance(value, (list, tuple)):
        return type(value)([map_nested(function, kind, item) for item in value])
    return value
