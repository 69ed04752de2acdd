"""Activation functions, each in a form that keeps its precision in the tails and cannot overflow on the way."""

from ..ir.node import Node
from ..ir.pointwise import clamp, exp, maximum, minimum, pointwise, ratio, select
from ..ir.reductions import reduce
from ..ir.types import bounds
from .arguments import MLNumber
from .checks import check_axis, number_of_type
from .declare import OpSet, operator
from .limits import ANY, FLOATS, SIGNED


class ActivationOps(OpSet):
    @operator(input=ANY, widen=False)
    def clamp(
        self,
        input: Node,
        *,
        min_value: MLNumber | None = None,
        max_value: MLNumber | None = None,
        label: str = "",
    ) -> Node:
        """Limit `input` to the range from `min_value` to `max_value`. A bound that is absent or NaN is no bound."""
        low, high = bounds(input.data_type)
        if min_value is not None and min_value == min_value:
            low = number_of_type(min_value, "min_value", input.data_type)
        if max_value is not None and max_value == max_value:
            high = number_of_type(max_value, "max_value", input.data_type)
        if low > high:
            raise TypeError(f"min_value {low} is above max_value {high}")
        return clamp(input, low, high)

    @operator(input=FLOATS)
    def elu(self, input: Node, *, alpha: float = 1, label: str = "") -> Node:
        """Compute `alpha` * (exp(`input`) - 1) below zero, and the input above."""
        return select(input > 0, input, alpha * pointwise("expm1", minimum(input, 0)))

    @operator(input=FLOATS)
    def gelu(self, input: Node, *, label: str = "") -> Node:
        """Compute `input` * (1 + erf(`input` / sqrt(2))) / 2."""
        return pointwise("gelu", input)

    @operator(input=FLOATS)
    def hard_sigmoid(self, input: Node, *, alpha: float = 0.2, beta: float = 0.5, label: str = "") -> Node:
        """Compute max(0, min(1, `alpha` * `input` + `beta`))."""
        return clamp(alpha * input + beta, 0, 1)

    @operator(input=FLOATS)
    def hard_swish(self, input: Node, *, label: str = "") -> Node:
        """Compute `input` * max(0, min(6, `input` + 3)) / 6."""
        return maximum(input, -3) * (clamp(input + 3, 0, 6) / 6)

    @operator(input=FLOATS)
    def leaky_relu(self, input: Node, *, alpha: float = 0.01, label: str = "") -> Node:
        """Compute `alpha` * `input` below zero, and the input above."""
        return select(input < 0, alpha * input, input)

    @operator(input=FLOATS)
    def linear(self, input: Node, *, alpha: float = 1, beta: float = 0, label: str = "") -> Node:
        """Compute `alpha` * `input` + `beta`."""
        return alpha * input + beta

    @operator(input=SIGNED, slope=SIGNED)
    def prelu(self, input: Node, slope: Node, *, label: str = "") -> Node:
        """Compute `slope` * `input` below zero, and the input above. The two broadcast together."""
        return select(input < 0, slope * input, input)

    @operator(input=SIGNED)
    def relu(self, input: Node, *, label: str = "") -> Node:
        """Compute max(0, `input`)."""
        return maximum(input, 0)

    @operator(input=FLOATS)
    def sigmoid(self, input: Node, *, label: str = "") -> Node:
        """Compute 1 / (1 + exp(-`input`))."""
        return sigmoid(input)

    @operator(input=FLOATS.ranks(1))
    def softmax(self, input: Node, axis: int, *, label: str = "") -> Node:
        """Scale exp(`input`) to sum to 1 along `axis`, which counts from 0 and is never negative."""
        check_axis(axis, input)
        weights = exp(input - reduce("max", input, [axis]))
        return ratio(weights, reduce("add", weights, [axis]))

    @operator(input=FLOATS)
    def softplus(self, input: Node, *, label: str = "") -> Node:
        """Compute log(1 + exp(`input`))."""
        return maximum(input, 0) + pointwise("log1p", exp(-abs(input)))

    @operator(input=FLOATS)
    def softsign(self, input: Node, *, label: str = "") -> Node:
        """Compute `input` / (1 + |`input`|)."""
        finite = clamp(input, -(2**30), 2**30)  # the result is already 1 there, and infinity would give NaN
        return finite / (1 + abs(finite))

    @operator(input=FLOATS)
    def tanh(self, input: Node, *, label: str = "") -> Node:
        """Take the hyperbolic tangent of `input`."""
        return pointwise("tanh", input)


def sigmoid(x: Node) -> Node:
    decay = exp(-abs(x))
    return ratio(select(x < 0, decay, 1), 1 + decay)
