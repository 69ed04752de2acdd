"""What a builder hands to its caller in place of a node. Python's operators on one are calls of that builder."""

from collections.abc import Callable
from copy import copy
from typing import TYPE_CHECKING, Any, NoReturn
from weakref import ref

from ..errors import InvalidStateError
from ..ir.node import Input, Node, Reshape
from . import expressions

if TYPE_CHECKING:
    from .declare import OpSet

_NO_VALUES = "an operand has no values until its graph runs: build() it, and pass that to compute()"
_NO_FLOOR = "WebNN has no // or %: call floor(a / b) for floats, or div(), which truncates, for integers"


def _operation(name: str, reflected: bool = False) -> Callable[..., Any]:
    def method(self: "Handle", *other: Any) -> Any:
        return self._operate(name, *((*other, self) if reflected else (self, *other)))

    return method


def _refusal(message: str) -> Callable[..., NoReturn]:
    def method(*positional: Any, **keywords: Any) -> NoReturn:
        raise TypeError(message)

    return method


class Handle(Reshape):
    """A node, with the builder that may use it.

    An operator's method gets the node itself. If it reaches a handle some other way, that acts as a reshape which
    changes nothing, and has the core's arithmetic.
    """

    __slots__ = ("builder",)

    def __init__(self, node: Node, builder: "OpSet", title: str) -> None:
        self.data_type, self.shape, self.sources = node.data_type, node.shape, (node,)
        self.rank, self.size = node.rank, node.size
        self.label = title  # empty for an input or a constant
        self.builder = ref(builder)  # weakly, so that a dropped builder's constants are freed at once

    def __repr__(self) -> str:
        name = f"{self.source.name!r} " if isinstance(self.source, Input) and not self.label else ""
        return f"<MLOperand {name}{self.data_type} {list(self.shape)}>"

    def with_sources(self, sources: tuple[Node, ...], data_type: str | None = None) -> Node:  # type: ignore[override]
        return sources[0]

    __add__, __radd__ = _operation("add"), _operation("add", reflected=True)
    __sub__, __rsub__ = _operation("sub"), _operation("sub", reflected=True)
    __mul__, __rmul__ = _operation("mul"), _operation("mul", reflected=True)
    __truediv__, __rtruediv__ = _operation("div"), _operation("div", reflected=True)
    __pow__, __rpow__ = _operation("pow"), _operation("pow", reflected=True)
    __matmul__, __rmatmul__ = _operation("matmul"), _operation("matmul", reflected=True)
    __and__, __rand__ = _operation("logical_and"), _operation("logical_and", reflected=True)
    __or__, __ror__ = _operation("logical_or"), _operation("logical_or", reflected=True)
    __xor__, __rxor__ = _operation("logical_xor"), _operation("logical_xor", reflected=True)
    __lt__, __le__ = _operation("lesser"), _operation("lesser_or_equal")
    __gt__, __ge__ = _operation("greater"), _operation("greater_or_equal")
    __eq__, __ne__ = _operation("equal"), _operation("not_equal")
    __neg__, __abs__, __invert__ = _operation("neg"), _operation("abs"), _operation("logical_not")
    __hash__ = object.__hash__

    __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = __divmod__ = __rdivmod__ = _refusal(_NO_FLOOR)
    __float__ = __int__ = __array__ = _refusal(_NO_VALUES)
    __round__ = _refusal("an operand is not a Python number: call round_even()")
    # Iteration comes here too. With an `__iter__` or a `__len__`, an operand would pass for a collection of them.
    __getitem__ = _refusal("an operand cannot be indexed or iterated: call slice(), gather() or split()")
    __setitem__ = _refusal("an operand cannot be changed: call scatter_nd() or where() for a new one")

    def __pos__(self) -> "Handle":
        return self

    @property
    def T(self) -> Any:
        """The operand with its axes reversed."""
        builder: Any = self._live_builder()
        return builder.transpose(self)

    def __bool__(self) -> bool:
        """`if bias:` asks whether there is one. A computed uint8 is taken for a condition, as in `if x > 0:`."""
        if self._in_operator() or not (self.label and self.data_type == "uint8"):
            return True
        raise TypeError(
            "a condition is neither true nor false until its graph runs: call where() to choose by it, "
            "combine conditions with & and |, or test `is not None`"
        )

    def __array_ufunc__(self, function: Any, method: str, *operands: Any, **options: Any) -> Any:
        """NumPy calls this for `array + x` and `np.add(array, x)` alike."""
        name = expressions.BY_UFUNC.get(function.__name__)
        if name is None or method != "__call__":
            raise TypeError(f"NumPy's {function.__name__} cannot compute on an operand: call a method of its builder")
        if options:
            raise TypeError(f"with an operand, NumPy's {function.__name__} cannot work in place or take options")
        return self._operate(name, *operands)

    def _in_operator(self) -> bool:
        builder = self.builder()
        return builder is not None and builder._composing

    def _live_builder(self) -> "OpSet":
        builder = self.builder()
        if builder is None:
            raise InvalidStateError("this operand's builder no longer exists: keep a reference to it")
        return builder

    def _operate(self, name: str, *operands: Any) -> Any:
        if name in ("equal", "not_equal"):
            if self._in_operator() or not all(isinstance(x, Handle) or expressions.is_data(x) for x in operands):
                return NotImplemented  # so Python compares the objects
            return Equality(self, name, operands)
        if self._in_operator():
            return expressions.in_core(name, [x.source if isinstance(x, Handle) else x for x in operands])
        if not all(isinstance(x, Node | list | tuple) or expressions.is_data(x) for x in operands):
            return NotImplemented
        return expressions.call(self._live_builder(), name, operands)


class Equality(Handle):
    """`a == b` or `a != b`. As an operand it compares elements, and as a truth value it compares the objects.

    The builder is called only at its first use as an operand, so that `x in operands` adds nothing and never fails.
    """

    __slots__ = ("_name", "_operands")

    def __init__(self, handle: Handle, name: str, operands: tuple[Any, ...]) -> None:
        self.builder, self._name = handle.builder, name
        self._operands = [x if isinstance(x, Node) else copy(x) for x in operands]  # An array may change meanwhile.

    def __repr__(self) -> str:
        return f"<MLOperand {self._name}({', '.join(map(repr, self._operands))})>"

    def __bool__(self) -> bool:
        a, b = self._operands
        return (a is b) == (self._name == "equal")

    def __getattr__(self, field: str) -> Any:
        """Python calls this for a field that is not set yet."""
        if field not in Node.__dataclass_fields__:
            raise AttributeError(f"an MLOperand has no attribute {field!r}")
        builder = self._live_builder()
        result = expressions.call(builder, self._name, self._operands)
        super().__init__(builder._take_in(result, self._name), builder, result.label or self._name)
        return getattr(self, field)

    def __del__(self) -> None:
        """Replace Node's finaliser, which reads a field."""


Handle.__name__ = Equality.__name__ = "MLOperand"  # which is what Python's own errors then call them
