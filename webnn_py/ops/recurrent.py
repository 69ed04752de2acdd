"""gru and lstm, unrolled in time. Both directions advance together, as a batch of two."""

from collections.abc import Sequence
from typing import Literal

from ..ir.movement import concat, flip, narrow, reshape, scalar, transpose
from ..ir.node import Node
from .cells import Activation, Step, Weights, gru_step, lstm_step
from .checks import check_shape
from .declare import OpSet, operator
from .limits import FLOATS, OPERATORS_PER_STEP, check_size

Direction = Literal["forward", "backward", "both"]
GruLayout = Literal["zrn", "rzn"]
LstmLayout = Literal["iofg", "ifgo"]

_1D, _2D, _3D, _4D = (FLOATS.rank(rank) for rank in range(1, 5))
_CELL = {"input": _2D, "weight": _2D, "recurrent_weight": _2D, "bias": _1D, "recurrent_bias": _1D}
_NETWORK = {"input": _3D, "weight": _3D, "recurrent_weight": _3D, "bias": _2D, "recurrent_bias": _2D}


class RecurrentOps(OpSet):
    @operator(widen=True, **_NETWORK, initial_hidden_state=_3D, output0=_3D, output1=_4D)
    def gru(
        self,
        input: Node,
        weight: Node,
        recurrent_weight: Node,
        steps: int,
        hidden_size: int,
        *,
        bias: Node | None = None,
        recurrent_bias: Node | None = None,
        initial_hidden_state: Node | None = None,
        reset_after: bool = True,
        return_sequence: bool = False,
        direction: Direction = "forward",
        layout: GruLayout = "zrn",
        activations: Sequence[Activation] | None = None,
        label: str = "",
    ) -> list[Node]:
        """Run a gated recurrent unit. Return a list: the last hidden state.

        `input`: [`steps`, batch, input size].
        `weight`: [directions, 3 * `hidden_size`, input size], for the input.
        `recurrent_weight`: [directions, 3 * hidden size, hidden size], for the hidden state.
        `bias`, `recurrent_bias`: [directions, 3 * hidden size], added to those two products. By default 0.
        `initial_hidden_state`: [directions, batch, hidden size]. By default 0.
        `reset_after`: whether the reset gate applies after the recurrent product, or before it.
        `return_sequence`: whether to append every hidden state, as [steps, directions, batch, hidden size].
        `direction`: which way time runs. There are two directions for "both", and otherwise one.
        `layout`: the order of the gates in the weights: update (z), reset (r) and new (n).
        `activations`: for the gates z and r, and for n. By default sigmoid and tanh.
        """
        weights = Weights(layout, hidden_size, weight, recurrent_weight, bias, recurrent_bias)
        step = gru_step(weights, activations, reset_after)
        states = {"initial_hidden_state": initial_hidden_state}
        return self._unroll(step, weights, input, states, steps, direction, return_sequence)

    @operator(widen=True, **_CELL, hidden_state=_2D)
    def gru_cell(
        self,
        input: Node,
        weight: Node,
        recurrent_weight: Node,
        hidden_state: Node,
        hidden_size: int,
        *,
        bias: Node | None = None,
        recurrent_bias: Node | None = None,
        reset_after: bool = True,
        layout: GruLayout = "zrn",
        activations: Sequence[Activation] | None = None,
        label: str = "",
    ) -> Node:
        """Run one step of a gated recurrent unit. Return the hidden state.

        `input`: [batch, input size].
        `weight`: [3 * `hidden_size`, input size], for the input.
        `recurrent_weight`: [3 * hidden size, hidden size], for the hidden state.
        `bias`, `recurrent_bias`: [3 * hidden size], added to those two products. By default 0.
        `hidden_state`: [batch, hidden size].
        `reset_after`: whether the reset gate applies after the recurrent product, or before it.
        `layout`: the order of the gates in the weights: update (z), reset (r) and new (n).
        `activations`: for the gates z and r, and for n. By default sigmoid and tanh.
        """
        weights = Weights(layout, hidden_size, weight, recurrent_weight, bias, recurrent_bias)
        return _once(gru_step(weights, activations, reset_after), weights, input, hidden_state=hidden_state)[0]

    @operator(
        widen=True,
        **_NETWORK,
        peephole_weight=_2D,
        initial_hidden_state=_3D,
        initial_cell_state=_3D,
        output0=_3D,
        output1=_3D,
        output2=_4D,
    )
    def lstm(
        self,
        input: Node,
        weight: Node,
        recurrent_weight: Node,
        steps: int,
        hidden_size: int,
        *,
        bias: Node | None = None,
        recurrent_bias: Node | None = None,
        peephole_weight: Node | None = None,
        initial_hidden_state: Node | None = None,
        initial_cell_state: Node | None = None,
        return_sequence: bool = False,
        direction: Direction = "forward",
        layout: LstmLayout = "iofg",
        activations: Sequence[Activation] | None = None,
        label: str = "",
    ) -> list[Node]:
        """Run a long short-term memory. Return a list: the last hidden state, then the last cell state.

        `input`: [`steps`, batch, input size].
        `weight`: [directions, 4 * `hidden_size`, input size], for the input.
        `recurrent_weight`: [directions, 4 * hidden size, hidden size], for the hidden state.
        `bias`, `recurrent_bias`: [directions, 4 * hidden size], added to those two products. By default 0.
        `peephole_weight`: [directions, 3 * hidden size], from the cell state to the gates i, o and f.
        `initial_hidden_state`, `initial_cell_state`: [directions, batch, hidden size]. By default 0.
        `return_sequence`: whether to append every hidden state, as [steps, directions, batch, hidden size].
        `direction`: which way time runs. There are two directions for "both", and otherwise one.
        `layout`: the order of the gates in the weights: input (i), output (o), forget (f) and cell (g).
        `activations`: for the gates i, o and f, for g, and for the output. By default sigmoid, tanh and tanh.
        """
        weights = Weights(layout, hidden_size, weight, recurrent_weight, bias, recurrent_bias, peephole_weight)
        step = lstm_step(weights, activations)
        states = {"initial_hidden_state": initial_hidden_state, "initial_cell_state": initial_cell_state}
        return self._unroll(step, weights, input, states, steps, direction, return_sequence)

    @operator(widen=True, **_CELL, hidden_state=_2D, cell_state=_2D, peephole_weight=_1D, output0=_2D, output1=_2D)
    def lstm_cell(
        self,
        input: Node,
        weight: Node,
        recurrent_weight: Node,
        hidden_state: Node,
        cell_state: Node,
        hidden_size: int,
        *,
        bias: Node | None = None,
        recurrent_bias: Node | None = None,
        peephole_weight: Node | None = None,
        layout: LstmLayout = "iofg",
        activations: Sequence[Activation] | None = None,
        label: str = "",
    ) -> list[Node]:
        """Run one step of a long short-term memory. Return the hidden state and the cell state.

        `input`: [batch, input size].
        `weight`: [4 * `hidden_size`, input size], for the input.
        `recurrent_weight`: [4 * hidden size, hidden size], for the hidden state.
        `bias`, `recurrent_bias`: [4 * hidden size], added to those two products. By default 0.
        `peephole_weight`: [3 * hidden size], from the cell state to the gates i, o and f.
        `hidden_state`, `cell_state`: [batch, hidden size].
        `layout`: the order of the gates in the weights: input (i), output (o), forget (f) and cell (g).
        `activations`: for the gates i, o and f, for g, and for the output. By default sigmoid, tanh and tanh.
        """
        weights = Weights(layout, hidden_size, weight, recurrent_weight, bias, recurrent_bias, peephole_weight)
        step = lstm_step(weights, activations)
        return _once(step, weights, input, hidden_state=hidden_state, cell_state=cell_state)

    def _unroll(
        self,
        step: Step,
        weights: Weights,
        x: Node,
        initial: dict[str, Node | None],
        steps: int,
        direction: Direction,
        return_sequence: bool,
    ) -> list[Node]:
        _, batch, input_size = x.shape
        shape = (2 if direction == "both" else 1, batch, weights.hidden_size)
        check_shape(x, "input", steps, batch, input_size)
        weights.check(input_size, shape[0])
        for name, state in initial.items():
            check_shape(state, name, *shape)
        check_size(x.data_type, (steps, *shape), "the sequence of hidden states")
        self.internal.count_operators(steps * OPERATORS_PER_STEP)

        projected = weights.project(reshape(x, [steps * batch, input_size]))
        projected = _in_running_order(reshape(projected, [shape[0], steps, batch, projected.shape[-1]]), direction)
        states = [state or scalar(0, x.data_type, shape) for state in initial.values()]
        history = []
        for time in range(steps):
            states = step(reshape(narrow(projected, 1, time, 1), [*shape[:2], projected.shape[-1]]), states)
            history.append(reshape(states[0], [shape[0], 1, *shape[1:]]))
        if return_sequence:
            states.append(transpose(_in_running_order(concat(history, 1), direction), [1, 0, 2, 3]))
        return states


def _once(step: Step, weights: Weights, x: Node, **states: Node) -> list[Node]:
    weights.check(x.shape[1])
    for name, state in states.items():
        check_shape(state, name, x.shape[0], weights.hidden_size)
    return step(weights.project(x), list(states.values()))


def _in_running_order(x: Node, direction: Direction) -> Node:
    """Reverse time, which is axis 1, for the backward direction. Doing it again undoes it."""
    if direction == "both":
        return concat([narrow(x, 0, 0, 1), flip(narrow(x, 0, 1, 1), [1])], 0)
    return flip(x, [1]) if direction == "backward" else x
