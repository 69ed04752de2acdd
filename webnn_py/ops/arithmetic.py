"""Element-wise arithmetic. Binary operators broadcast both ways."""

from ..ir.movement import broadcast
from ..ir.node import Node, Scalar
from ..ir.pointwise import broadcast_shape, cast, maximum, minimum, pointwise, select
from .arguments import DataTypeLike, one_of
from .declare import OpSet, operator
from .limits import ANY, FLOATS, SIGNED


class ArithmeticOps(OpSet):
    @operator(a=ANY, b=ANY)
    def add(self, a: Node, b: Node, *, label: str = "") -> Node:
        """Compute a + b.

        `a` and `b` have one data type, and broadcast together.
        """
        return a + b

    @operator(a=ANY, b=ANY)
    def sub(self, a: Node, b: Node, *, label: str = "") -> Node:
        """Compute a - b.

        `a` and `b` have one data type, and broadcast together.
        """
        return a - b

    @operator(a=ANY, b=ANY)
    def mul(self, a: Node, b: Node, *, label: str = "") -> Node:
        """Compute a * b.

        `a` and `b` have one data type, and broadcast together.
        """
        return a * b

    @operator(a=ANY, b=ANY)
    def div(self, a: Node, b: Node, *, label: str = "") -> Node:
        """Compute a / b. Integers round towards zero, and give 0 where b is 0.

        `a` and `b` have one data type, and broadcast together.
        """
        return a / b

    @operator(a=ANY, b=ANY)
    def max(self, a: Node, b: Node, *, label: str = "") -> Node:
        """Take the larger, or NaN if either is.

        `a` and `b` have one data type, and broadcast together.
        """
        return maximum(a, b)

    @operator(a=ANY, b=ANY)
    def min(self, a: Node, b: Node, *, label: str = "") -> Node:
        """Take the smaller, or NaN if either is.

        `a` and `b` have one data type, and broadcast together.
        """
        return minimum(a, b)

    @operator(a=ANY, b=ANY)
    def pow(self, a: Node, b: Node, *, label: str = "") -> Node:
        """Raise a to the power b.

        `a` and `b` have one data type, and broadcast together.
        """
        # Exported layer normalisations square this way, and a product is far cheaper than a power.
        if isinstance(b, Scalar) and b.value == 2:
            return broadcast(a * a, broadcast_shape(a.shape, b.shape))
        return pointwise("pow", a, b)

    @operator(input=SIGNED)
    def abs(self, input: Node, *, label: str = "") -> Node:
        """Take the magnitude of `input`."""
        return abs(input)

    @operator(input=SIGNED)
    def neg(self, input: Node, *, label: str = "") -> Node:
        """Negate `input`."""
        return -input

    @operator(input=SIGNED)
    def sign(self, input: Node, *, label: str = "") -> Node:
        """Give -1, 0 or 1, as `input` is negative, zero or positive."""
        return select(input > 0, 1, select(input < 0, -1, input))

    @operator(input=FLOATS)
    def ceil(self, input: Node, *, label: str = "") -> Node:
        """Round `input` up."""
        return pointwise("ceil", input)

    @operator(input=FLOATS)
    def floor(self, input: Node, *, label: str = "") -> Node:
        """Round `input` down."""
        return pointwise("floor", input)

    @operator(input=FLOATS)
    def round_even(self, input: Node, *, label: str = "") -> Node:
        """Round `input` to the nearest integer, and a tie to the even one."""
        return pointwise("round", input)

    @operator(input=FLOATS)
    def reciprocal(self, input: Node, *, label: str = "") -> Node:
        """Compute 1 / `input`."""
        return 1 / input

    @operator(input=FLOATS)
    def sqrt(self, input: Node, *, label: str = "") -> Node:
        """Take the square root of `input`."""
        return pointwise("sqrt", input)

    @operator(input=FLOATS)
    def exp(self, input: Node, *, label: str = "") -> Node:
        """Raise e to the power `input`."""
        return pointwise("exp", input)

    @operator(input=FLOATS)
    def log(self, input: Node, *, label: str = "") -> Node:
        """Take the natural logarithm of `input`."""
        return pointwise("log", input)

    @operator(input=FLOATS)
    def sin(self, input: Node, *, label: str = "") -> Node:
        """Take the sine of `input`, which is in radians."""
        return pointwise("sin", input)

    @operator(input=FLOATS)
    def cos(self, input: Node, *, label: str = "") -> Node:
        """Take the cosine of `input`, which is in radians."""
        return pointwise("cos", input)

    @operator(input=FLOATS)
    def tan(self, input: Node, *, label: str = "") -> Node:
        """Take the tangent of `input`, which is in radians."""
        return pointwise("tan", input)

    @operator(input=FLOATS)
    def erf(self, input: Node, *, label: str = "") -> Node:
        """Apply the error function to `input`."""
        return pointwise("erf", input)

    @operator(input=ANY, widen=False)
    def identity(self, input: Node, *, label: str = "") -> Node:
        """Copy `input`. This lets an input or a constant be a graph's output."""
        return input

    @operator(input=ANY, widen=False)
    def cast(self, input: Node, data_type: DataTypeLike, *, label: str = "") -> Node:
        """Convert `input` to `data_type`, which is a name or a NumPy type.

        A float truncates and saturates to an integer, and an integer keeps its low bits.
        """
        return cast(input, one_of(data_type, "data_type", ANY.data_types))
