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
        """Compute a + b."""
        return a + b

    @operator(a=ANY, b=ANY)
    def sub(self, a: Node, b: Node, *, label: str = "") -> Node:
        """Compute a - b."""
        return a - b

    @operator(a=ANY, b=ANY)
    def mul(self, a: Node, b: Node, *, label: str = "") -> Node:
        """Compute a * b."""
        return a * b

    @operator(a=ANY, b=ANY)
    def div(self, a: Node, b: Node, *, label: str = "") -> Node:
        """Compute a / b. Integers round towards zero, and give 0 where b is 0."""
        return a / b

    @operator(a=ANY, b=ANY)
    def max(self, a: Node, b: Node, *, label: str = "") -> Node:
        """Take the larger, or NaN if either is."""
        return maximum(a, b)

    @operator(a=ANY, b=ANY)
    def min(self, a: Node, b: Node, *, label: str = "") -> Node:
        """Take the smaller, or NaN if either is."""
        return minimum(a, b)

    @operator(a=ANY, b=ANY)
    def pow(self, a: Node, b: Node, *, label: str = "") -> Node:
        """Raise a to the power b."""
        # Exported layer normalisations square this way, and a product is far cheaper than a power.
        if isinstance(b, Scalar) and b.value == 2:
            return broadcast(a * a, broadcast_shape(a.shape, b.shape))
        return pointwise("pow", a, b)

    @operator(input=SIGNED)
    def abs(self, input: Node, *, label: str = "") -> Node:
        """Take the magnitude."""
        return abs(input)

    @operator(input=SIGNED)
    def neg(self, input: Node, *, label: str = "") -> Node:
        """Compute -input."""
        return -input

    @operator(input=SIGNED)
    def sign(self, input: Node, *, label: str = "") -> Node:
        """Give -1, 0 or 1."""
        return select(input > 0, 1, select(input < 0, -1, input))

    @operator(input=FLOATS)
    def ceil(self, input: Node, *, label: str = "") -> Node:
        """Round up."""
        return pointwise("ceil", input)

    @operator(input=FLOATS)
    def floor(self, input: Node, *, label: str = "") -> Node:
        """Round down."""
        return pointwise("floor", input)

    @operator(input=FLOATS)
    def round_even(self, input: Node, *, label: str = "") -> Node:
        """Round to the nearest integer, and a tie to the even one."""
        return pointwise("round", input)

    @operator(input=FLOATS)
    def reciprocal(self, input: Node, *, label: str = "") -> Node:
        """Compute 1 / input."""
        return 1 / input

    @operator(input=FLOATS)
    def sqrt(self, input: Node, *, label: str = "") -> Node:
        """Take the square root."""
        return pointwise("sqrt", input)

    @operator(input=FLOATS)
    def exp(self, input: Node, *, label: str = "") -> Node:
        """Raise e to the input."""
        return pointwise("exp", input)

    @operator(input=FLOATS)
    def log(self, input: Node, *, label: str = "") -> Node:
        """Take the natural logarithm."""
        return pointwise("log", input)

    @operator(input=FLOATS)
    def sin(self, input: Node, *, label: str = "") -> Node:
        """Take the sine."""
        return pointwise("sin", input)

    @operator(input=FLOATS)
    def cos(self, input: Node, *, label: str = "") -> Node:
        """Take the cosine."""
        return pointwise("cos", input)

    @operator(input=FLOATS)
    def tan(self, input: Node, *, label: str = "") -> Node:
        """Take the tangent."""
        return pointwise("tan", input)

    @operator(input=FLOATS)
    def erf(self, input: Node, *, label: str = "") -> Node:
        """Apply the error function."""
        return pointwise("erf", input)

    @operator(input=ANY, widen=False)
    def identity(self, input: Node, *, label: str = "") -> Node:
        """Copy the input."""
        return input

    @operator(input=ANY, widen=False)
    def cast(self, input: Node, data_type: DataTypeLike, *, label: str = "") -> Node:
        """Convert. A float truncates and saturates to an integer, and an integer keeps its low bits."""
        return cast(input, one_of(data_type, "data_type", ANY.data_types))
