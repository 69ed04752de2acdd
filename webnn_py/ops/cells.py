"""The equations of one gru or lstm step. Tensors may have a leading axis of directions."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal, NamedTuple

from ..ir.movement import narrow, reshape
from ..ir.node import Node
from ..ir.pointwise import maximum, pointwise
from ..ir.reductions import matmul, swap_last
from .activations import sigmoid
from .checks import check_length, check_shape

Activation = Literal["relu", "sigmoid", "tanh"]
Step = Callable[[Node, Sequence[Node]], list[Node]]  # the projected input and the states, to the next states

_FUNCTIONS: dict[Activation, Callable[[Node], Node]] = {
    "relu": lambda x: maximum(x, 0),
    "sigmoid": sigmoid,
    "tanh": partial(pointwise, "tanh"),
}


class Weights(NamedTuple):
    """A cell's parameters. `layout` names the gates, one letter each, in the order that they are stacked."""

    layout: str
    hidden_size: int
    weight: Node
    recurrent_weight: Node
    bias: Node | None
    recurrent_bias: Node | None
    peephole_weight: Node | None = None

    def check(self, input_size: int, *directions: int) -> None:
        stacked = len(self.layout) * self.hidden_size
        check_shape(self.weight, "weight", *directions, stacked, input_size)
        check_shape(self.recurrent_weight, "recurrent_weight", *directions, stacked, self.hidden_size)
        check_shape(self.bias, "bias", *directions, stacked)
        check_shape(self.recurrent_bias, "recurrent_bias", *directions, stacked)
        check_shape(self.peephole_weight, "peephole_weight", *directions, 3 * self.hidden_size)

    def project(self, x: Node) -> Node:
        """Compute the input's share of every gate."""
        return _dense(x, swap_last(self.weight), self.bias)

    def gate(self, stacked: Node, name: str, layout: str = "") -> Node:
        """Cut one gate out of the last axis."""
        return narrow(
            stacked,
            stacked.rank - 1,
            (layout or self.layout).index(name) * self.hidden_size,
            self.hidden_size,
        )


def gru_step(weights: Weights, activations: Sequence[Activation] | None, reset_after: bool) -> Step:
    gating, squash = _functions(activations, "sigmoid", "tanh")
    gate, recurrent, bias = weights.gate, swap_last(weights.recurrent_weight), weights.recurrent_bias

    def step(projected: Node, states: Sequence[Node]) -> list[Node]:
        (hidden,) = states
        fed_back = _dense(hidden, recurrent, bias)
        update, reset = (gating(gate(projected, name) + gate(fed_back, name)) for name in "zr")
        if reset_after:
            memory = reset * gate(fed_back, "n")
        else:
            memory = _dense(reset * hidden, gate(recurrent, "n"), bias and gate(bias, "n"))
        return [update * hidden + (1 - update) * squash(gate(projected, "n") + memory)]

    return step


def lstm_step(weights: Weights, activations: Sequence[Activation] | None) -> Step:
    gating, squash_input, squash_output = _functions(activations, "sigmoid", "tanh", "tanh")
    gate, recurrent, peepholes = weights.gate, swap_last(weights.recurrent_weight), weights.peephole_weight

    def step(projected: Node, states: Sequence[Node]) -> list[Node]:
        hidden, cell = states
        total = projected + _dense(hidden, recurrent, weights.recurrent_bias)

        def opening(name: str) -> Node:
            drive = gate(total, name)
            return gating(drive if peepholes is None else drive + cell * _row(gate(peepholes, name, "iof")))

        next_cell = opening("f") * cell + opening("i") * squash_input(gate(total, "g"))
        return [opening("o") * squash_output(next_cell), next_cell]

    return step


def _functions(chosen: Sequence[Activation] | None, *default: Activation) -> list[Callable[[Node], Node]]:
    names = default if chosen is None else chosen
    check_length(names, "activations", len(default))
    return [_FUNCTIONS[name] for name in names]


def _dense(x: Node, matrix: Node, bias: Node | None) -> Node:
    return matmul(x, matrix) if bias is None else matmul(x, matrix) + _row(bias)


def _row(vector: Node) -> Node:
    """Shape a vector, or one for each direction, to broadcast over the batch."""
    return reshape(vector, [*vector.shape[:-1], 1, vector.shape[-1]])
