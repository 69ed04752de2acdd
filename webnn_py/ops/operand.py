"""MLOperand: what a builder's caller and an op set hold in place of a node."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

from ..errors import InvalidStateError
from ..ir.node import Input, Node, Value
from ..ir.pointwise import COMPARISONS
from . import expressions

# The standard operators and the core ops are written for nodes, and their wrappers take operands in those places.
# Python's types cannot say that of a wrapper, so a type checker is told that an operand will do for a node.
if TYPE_CHECKING:
    _InPlaceOfNode = Node
else:
    _InPlaceOfNode = object

_NO_VALUES = "an operand has no values until its graph runs: build() it, and pass that to compute()"
_NO_FLOOR = "WebNN has no // or %: call floor(a / b) for floats, or div(), which truncates, for integers"


def _unary(name: str) -> Callable[[MLOperand], MLOperand]:
    return lambda self: self._operate(name, self)


def _binary(name: str) -> Callable[[MLOperand, Value], MLOperand]:
    return lambda self, other: self._operate(name, self, other)


def _reflected(name: str) -> Callable[[MLOperand, Value], MLOperand]:
    return lambda self, other: self._operate(name, other, self)


def _refusal(message: str) -> Callable[..., NoReturn]:
    def method(*positional: Any, **keywords: Any) -> NoReturn:
        raise TypeError(message)

    return method


class MLOperand(_InPlaceOfNode):
    """A tensor of a graph that is being built, with a `data_type` and a `shape`.

    Python's operators on it are calls of its builder. Where an input's named dimensions decide a dimension, `shape`
    has a name for it, and where they decide the rank, `shape` is None.
    """

    __slots__ = ("computed", "data_type", "node", "owner", "rank", "shape", "size")

    def __init__(self, node: Node, owner: Callable[[], Any] | None = None, computed: bool = False) -> None:
        self.node = node
        self.data_type, self.shape = node.data_type, node.shape
        self.rank, self.size = node.rank, node.size
        self.owner = owner  # a weak reference, so that a dropped builder's constants are freed at once
        self.computed = computed  # The node cannot tell: `identity` of an input has the input's node.

    def __repr__(self) -> str:
        name = f"{self.node.name!r} " if isinstance(self.node, Input) and not self.computed else ""
        return f"<MLOperand {name}{self.data_type} {list(self.shape)}>"

    __add__, __radd__ = _binary("add"), _reflected("add")
    __sub__, __rsub__ = _binary("sub"), _reflected("sub")
    __mul__, __rmul__ = _binary("mul"), _reflected("mul")
    __truediv__, __rtruediv__ = _binary("div"), _reflected("div")
    __pow__, __rpow__ = _binary("pow"), _reflected("pow")
    __matmul__, __rmatmul__ = _binary("matmul"), _reflected("matmul")
    __and__, __rand__ = _binary("logical_and"), _reflected("logical_and")
    __or__, __ror__ = _binary("logical_or"), _reflected("logical_or")
    __xor__, __rxor__ = _binary("logical_xor"), _reflected("logical_xor")
    __lt__, __le__ = _binary("lesser"), _binary("lesser_or_equal")
    __gt__, __ge__ = _binary("greater"), _binary("greater_or_equal")
    __neg__, __abs__, __invert__ = _unary("neg"), _unary("abs"), _unary("logical_not")
    __hash__ = object.__hash__  # Sets and dictionaries call `==` only on equal hashes, and no two operands have those.

    if not TYPE_CHECKING:  # A type checker would take these for abilities.
        __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = __divmod__ = __rdivmod__ = _refusal(_NO_FLOOR)
        __float__ = __int__ = __array__ = _refusal(_NO_VALUES)
        __round__ = _refusal("an operand is not a Python number: call round_even()")
        # Iteration comes here too. With an `__iter__` or a `__len__`, an operand would pass for a collection of them.
        __getitem__ = _refusal("an operand cannot be indexed or iterated: call slice(), gather() or split()")
        __setitem__ = _refusal("an operand cannot be changed: call scatter_nd() or where() for a new one")

    def __eq__(self, other: object) -> Any:
        return self._operate("equal", self, other) if _comparable(other) else NotImplemented

    def __ne__(self, other: object) -> Any:
        return self._operate("not_equal", self, other) if _comparable(other) else NotImplemented

    def __pos__(self) -> MLOperand:
        return self

    @property
    def T(self) -> MLOperand:
        """The operand with its axes reversed."""
        transposed: MLOperand = self._operate("transpose", self)
        return transposed

    def __bool__(self) -> bool:
        """`if bias:` asks whether there is one, but `if x > 0:` cannot be answered."""
        if self._is_condition():
            raise TypeError(
                "a condition is neither true nor false until its graph runs: call where() to choose by it, "
                "combine conditions with & and |, or test the objects with `is` and `is not None`"
            )
        return True

    def __array_ufunc__(self, function: Any, method: str, *operands: Any, **options: Any) -> Any:
        """NumPy calls this for `array + x` and `np.add(array, x)` alike."""
        name = expressions.BY_UFUNC.get(function.__name__)
        if name is None or method != "__call__":
            raise TypeError(f"NumPy's {function.__name__} cannot compute on an operand: call a method of its builder")
        if options:
            raise TypeError(f"with an operand, NumPy's {function.__name__} cannot work in place or take options")
        return self._operate(name, *operands)

    def _is_condition(self) -> bool:
        return self.computed and self.data_type == "uint8"

    def _operate(self, name: str, *operands: Any) -> Any:
        builder = self.owner and self.owner()
        if builder is None:
            raise InvalidStateError("this operand's builder no longer exists: keep a reference to it")
        if builder.internal.composing:  # An op set's method reached it by another way than as an argument.
            return _in_core(name, operands)
        if not all(isinstance(x, (MLOperand, list, tuple)) or expressions.is_data(x) for x in operands):
            return NotImplemented
        return expressions.call(builder, name, operands)


class CoreOperand(MLOperand):
    """An argument of an op set's method, or what that computes. It has no builder, and has the core's arithmetic."""

    __slots__ = ()

    def __hash__(self) -> int:
        return hash(self.node)

    def _is_condition(self) -> bool:
        return self.computed and self.node.op in COMPARISONS

    def _operate(self, name: str, *operands: Any) -> Any:
        return _in_core(name, operands)


def _comparable(value: object) -> bool:
    return isinstance(value, MLOperand) or expressions.is_data(value)


def _in_core(name: str, operands: Sequence[Any]) -> Any:
    nodes = [x.node if isinstance(x, MLOperand) else x for x in operands]
    if name in expressions.IN_CORE:
        return CoreOperand(expressions.IN_CORE[name](*nodes), None, True)
    if name not in ("equal", "not_equal"):
        raise TypeError(f"in an operator's method no formula stands for {name}: call a core op or the builder")
    if not all(isinstance(x, Node) for x in nodes):
        raise TypeError("in an operator's method == and != do not compare elements: call core.equal()")
    return (nodes[0] is nodes[1]) == (name == "equal")
