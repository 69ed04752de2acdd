"""Recurrent networks, unrolled in time. WebNN's own have neither lengths, nor clipping, nor most activations."""

from collections.abc import Callable, Iterator, Sequence
from typing import Literal

from webnn_py import MLGraphBuilder as Builder
from webnn_py import NotSupportedError

from ..checks import check_range
from ..tensor import Tensor, concat, stack
from .activations import Activation, named
from .declare import Flag, Floats, maps
from .fusions import quantize_and_matmul
from .indexing import reverse_sequence

Direction = Literal["forward", "reverse", "bidirectional"]
Step = Callable[..., list[Tensor]]  # the input's share of the gates and the states, to the next states


@maps("RNN", widen=True)
def rnn(
    x: Tensor,
    weight: Tensor,
    recurrence: Tensor,
    bias: Tensor | None = None,
    lengths: Tensor | None = None,
    initial: Tensor | None = None,
    /,
    *,
    activation_alpha: Floats = (),
    activation_beta: Floats = (),
    activations: Sequence[str] = ("Tanh", "Tanh"),
    clip: float | None = None,
    direction: Direction = "forward",
    hidden_size: int | None = None,
    layout: Flag = 0,
) -> Iterator[Tensor]:
    (squash,) = _functions(activations[: weight.shape[0]], 1, activation_alpha, activation_beta)
    recurrence = _transposed(recurrence, hidden_size)

    def step(projected: Tensor, hidden: Tensor) -> list[Tensor]:
        return [squash(_clipped(projected + hidden @ recurrence, clip))]

    return _unrolled(step, _projected(x, weight, _summed(bias), layout), [initial], lengths, direction, layout, 1)


@maps("GRU", widen=True)
def gru(
    x: Tensor,
    weight: Tensor,
    recurrence: Tensor,
    bias: Tensor | None = None,
    lengths: Tensor | None = None,
    initial: Tensor | None = None,
    /,
    *,
    activation_alpha: Floats = (),
    activation_beta: Floats = (),
    activations: Sequence[str] = ("Sigmoid", "Tanh"),
    clip: float | None = None,
    direction: Direction = "forward",
    hidden_size: int | None = None,
    layout: Flag = 0,
    linear_before_reset: int = 0,
) -> Iterator[Tensor]:
    gate, squash = _functions(activations, 2, activation_alpha, activation_beta)
    recurrence = _transposed(recurrence, hidden_size)
    input_bias, hidden_bias = (bias or x.constant(0).expand(weight.shape[0], 2 * weight.shape[1])).chunks(2, 1)
    hidden_bias = hidden_bias.resplit(1, 1, -1)
    memory_weight, memory_bias = recurrence.chunks(3, -1)[2], hidden_bias.chunks(3, -1)[2]

    def step(projected: Tensor, hidden: Tensor) -> list[Tensor]:
        given, fed_back = projected.chunks(3, -1), (hidden @ recurrence + hidden_bias).chunks(3, -1)
        update, reset = (gate(_clipped(given[index] + fed_back[index], clip)) for index in range(2))
        memory = reset * fed_back[2] if linear_before_reset else (reset * hidden) @ memory_weight + memory_bias
        return [(1 - update) * squash(_clipped(given[2] + memory, clip)) + update * hidden]

    return _unrolled(step, _projected(x, weight, input_bias, layout), [initial], lengths, direction, layout, 3)


@maps("LSTM", widen=True)
def lstm(
    x: Tensor,
    weight: Tensor,
    recurrence: Tensor,
    bias: Tensor | None = None,
    lengths: Tensor | None = None,
    initial_hidden: Tensor | None = None,
    initial_cell: Tensor | None = None,
    peepholes: Tensor | None = None,
    /,
    *,
    activation_alpha: Floats = (),
    activation_beta: Floats = (),
    activations: Sequence[str] = ("Sigmoid", "Tanh", "Tanh"),
    clip: float | None = None,
    direction: Direction = "forward",
    hidden_size: int | None = None,
    input_forget: Flag = 0,
    layout: Flag = 0,
) -> Iterator[Tensor]:
    functions = _functions(activations, 3, activation_alpha, activation_beta)
    recurrence = _transposed(recurrence, hidden_size)
    step = _lstm_step(lambda hidden: hidden @ recurrence, functions, peepholes, clip, input_forget)
    initial = [initial_hidden, initial_cell]
    return _unrolled(step, _projected(x, weight, _summed(bias), layout), initial, lengths, direction, layout, 4)


@maps("com.microsoft.DynamicQuantizeLSTM")
def quantized_lstm(
    x: Tensor,
    weight: Tensor,
    recurrence: Tensor,
    bias: Tensor | None,
    lengths: Tensor | None,
    initial_hidden: Tensor | None,
    initial_cell: Tensor | None,
    peepholes: Tensor | None,
    weight_scale: Tensor,
    weight_zero: Tensor,
    recurrence_scale: Tensor,
    recurrence_zero: Tensor,
    /,
    *,
    activation_alpha: Floats = (),
    activation_beta: Floats = (),
    activations: Sequence[str] = ("Sigmoid", "Tanh", "Tanh"),
    clip: float | None = None,
    direction: Direction = "forward",
    hidden_size: int | None = None,
    input_forget: Flag = 0,
) -> Iterator[Tensor]:
    """The weights come transposed. The input is quantised as a whole, and each direction's state at every step."""
    if x.shape[1] > 1:
        raise NotSupportedError("it takes one sequence at a time: how onnxruntime quantises several depends on threads")
    if hidden_size not in (None, recurrence.shape[1]):
        raise ValueError(f"hidden_size is {hidden_size}, but the recurrent weight is {list(recurrence.shape)}")

    def times(*operands: Tensor) -> Tensor:
        directions = zip(*(each.chunks(weight.shape[0], 0) for each in operands), strict=True)
        return stack([quantize_and_matmul(*(part.resplit(0) for part in parts)) for parts in directions], 0)

    x = (x.positions(0) < lengths).where(x, 0) if lengths else x  # padding must not widen the range
    shares = times(x.move_axis(1, 0).expand(weight.shape[0], *x.shape[::2]), weight, weight_scale, weight_zero)
    shares = shares + biases.resplit(1, 1, -1) if (biases := _summed(bias)) else shares
    functions = _functions(activations, 3, activation_alpha, activation_beta)
    matrix = recurrence, recurrence_scale, recurrence_zero
    step = _lstm_step(lambda hidden: times(hidden, *matrix), functions, peepholes, clip, input_forget)
    projected = shares.resplit(1, -1, 1).move_axis(1, 0)
    return _unrolled(step, projected, [initial_hidden, initial_cell], lengths, direction, 0, 4)


def _lstm_step(
    fed_back: Activation, functions: list[Activation], peepholes: Tensor | None, clip: float | None, input_forget: int
) -> Step:
    gate, squash_input, squash_output = functions
    peeps = peepholes.resplit(1, 1, -1).chunks(3, -1) if peepholes else None

    def step(projected: Tensor, hidden: Tensor, cell: Tensor) -> list[Tensor]:
        drives = (projected + fed_back(hidden)).chunks(4, -1)  # of the input, output and forget gates, and the cell

        def opening(index: int, seen: Tensor) -> Tensor:
            return gate(_clipped(drives[index] + peeps[index] * seen if peeps else drives[index], clip))

        admitted = opening(0, cell)
        cell = (1 - admitted if input_forget else opening(2, cell)) * cell
        cell = cell + admitted * squash_input(_clipped(drives[3], clip))
        return [opening(1, cell) * squash_output(cell), cell]

    return step


def _functions(names: Sequence[str], count: int, alphas: Floats, betas: Floats) -> list[Activation]:
    """Return a cell's `count` activations. With twice as many names, the second direction has its own."""
    given = iter(alphas), iter(betas)

    def by_direction(both: list[Activation]) -> Activation:
        return lambda x: concat([function(half) for function, half in zip(both, x.chunks(2, 0), strict=True)], 0)

    functions = [named(name, *given) for name in names]
    if len(names) == count or (list(names[:count]) == list(names[count:]) and not alphas and not betas):
        return functions[:count]
    return [by_direction(functions[index::count]) for index in range(count)]


def _clipped(x: Tensor, limit: float | None) -> Tensor:
    return x if limit is None else x.apply(Builder.clamp, min_value=-limit, max_value=limit)


def _transposed(recurrence: Tensor, hidden_size: int | None) -> Tensor:
    if hidden_size not in (None, recurrence.shape[2]):
        raise ValueError(f"hidden_size is {hidden_size}, but the recurrent weight is {list(recurrence.shape)}")
    return recurrence.transpose(0, 2, 1)


def _summed(biases: Tensor | None) -> Tensor | None:
    return biases and biases.resplit(1, 2, -1).sum(1)


def _projected(x: Tensor, weight: Tensor, bias: Tensor | None, layout: int) -> Tensor:
    """Compute the input's share of the gates, as [time, direction, batch, gates]."""
    x = x.transpose(1, 0, 2) if layout else x
    shares = x.reshape(1, -1, x.shape[2]) @ weight.transpose(0, 2, 1)
    shares = shares if bias is None else shares + bias.resplit(1, 1, -1)
    return shares.resplit(1, *x.shape[:2]).move_axis(1, 0)


def _unrolled(
    step: Step,
    projected: Tensor,
    initial: list[Tensor | None],
    lengths: Tensor | None,
    direction: Direction,
    layout: int,
    gates: int,
) -> Iterator[Tensor]:
    """Yield the hidden states of all steps, then each last state. Both directions advance together."""
    steps, directions, batch, width = projected.shape
    if directions != 1 + (direction == "bidirectional"):
        raise ValueError(f"it is {direction}, but has weights for {directions} directions")
    if lengths:
        check_range(lengths, steps, kind="length")
    zeros = projected.constant(0).expand(directions, batch, width // gates)
    states = [zeros if state is None else state.move_axis(layout, 0) for state in initial]
    projected, history = _in_running_order(projected, lengths, direction), []
    ends = lengths and lengths.along(1, 3)
    for time in range(steps):
        following = step(projected.narrow(0, time, 1).resplit(0), *states)
        history.append(following[0] if ends is None else (ends > time).where(following[0], 0))
        pairs = zip(following, states, strict=True)
        states = following if ends is None else [(ends > time).where(new, old) for new, old in pairs]
    sequence = _in_running_order(stack(history, 0), lengths, direction)
    yield sequence.move_axis(2, 0) if layout else sequence
    for state in states:
        yield (state if ends is None else (ends > 0).where(state, 0)).move_axis(0, layout)


def _in_running_order(x: Tensor, lengths: Tensor | None, direction: Direction) -> Tensor:
    """Reverse time for the backward direction. Doing it again undoes it."""
    if direction == "bidirectional":
        forward, backward = x.chunks(2, 1)
        return concat([forward, _in_running_order(backward, lengths, "reverse")], 1)
    if direction == "forward":
        return x
    return x.flip(0) if lengths is None else reverse_sequence(x, lengths, batch_axis=2)
