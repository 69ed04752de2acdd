"""Control flow and sequences, as straight code: a loop is unrolled, and a branch is taken at build or selected."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from webnn_py import NotSupportedError

from ..checks import only_if
from ..ranges import Range
from ..tensor import COMPUTED, Tensor, concat, stack
from ..types import Array
from .declare import Flag, Ints, Subgraph, maps
from .shapes import split

Tensors = list[Tensor]

_MOST_STEPS = 10_000  # of a Loop, whose count may stand for no limit at all


@maps("Identity", structural=True)
def identity(x: Tensor | Tensors, /) -> Tensor | Tensors:
    return x


@maps("Dropout", structural=True)
def dropout(
    x: Tensor, /, ratio: Tensor | float | None = None, training_mode: int = 0, *, seed: int | None = None
) -> Iterator[Tensor]:
    del seed  # nothing is drawn
    if training_mode and not (isinstance(ratio, Tensor) and ratio.known == 0):
        raise NotSupportedError("it is in training mode, and WebNN has no random numbers")
    yield x
    yield x.constant(np.broadcast_to(True, x.shape), bool)


@maps("If", structural=True)
def branch(condition: Tensor, /, *, then_branch: Subgraph, else_branch: Subgraph) -> Iterator[Any]:
    """Where the host cannot know the condition, compute both branches."""
    if condition.evaluate:
        yield from then_branch() if _on_host(condition, "condition") else else_branch()
        return
    condition = condition.reshape()
    with only_if(condition):
        if_true = then_branch()
    with only_if(~condition):
        if_false = else_branch()
    yield from (_selected(condition, *pair) for pair in zip(if_true, if_false, strict=True))


def _selected(condition: Tensor, first: Tensor | Tensors, second: Any) -> Tensor | Tensors:
    if not _alike(first, second):
        raise NotSupportedError(
            f"its condition depends on computed data, but one branch gives {_described(first)}"
            f" and the other {_described(second)}"
        )
    if isinstance(first, Tensor):
        return condition.where(first, second) if first.size else first
    return [condition.where(x, y) if x.size else x for x, y in zip(first, second, strict=True)]


def _alike(first: Tensor | Tensors, second: Tensor | Tensors) -> bool:
    if isinstance(first, Tensor) and isinstance(second, Tensor):
        return (first.dtype, first.shape) == (second.dtype, second.shape)
    if isinstance(first, Tensor) or isinstance(second, Tensor):
        return False
    return len(first) == len(second) and all(map(_alike, first, second))


def _described(x: Tensor | Tensors) -> str:
    return f"{x.dtype} {list(x.shape)}" if isinstance(x, Tensor) else f"({', '.join(map(_described, x))})"


@maps("Loop", structural=True, data_inputs=0)
def loop(
    count: Tensor | None = None, condition: Tensor | None = None, /, *initial: Tensor | Tensors, body: Subgraph
) -> Iterator[Any]:
    """Unroll the body. The host must know the count, and at each step the condition."""
    some = count or condition
    if some is None:
        raise NotSupportedError("it has neither a count nor a condition, so it never ends")
    going, states = condition or some.constant(True, bool), list(initial)
    history: list[Tensors] = []
    while (not count or len(history) < _on_host(count, "count")) and (not condition or _on_host(going, "condition")):
        if len(history) == _MOST_STEPS:
            raise NotSupportedError(f"it takes over {_MOST_STEPS} steps, and WebNN has no loops")
        going, *results = body(some.constant(len(history), "int64"), going, *states)
        states = results[: len(states)]
        history.append(results[len(states) :])
    yield from states
    if history:
        yield from (stack(steps, 0) for steps in zip(*history, strict=True))
        return
    for name, (dtype, shape) in body.declared.outputs[1 + len(states) :]:
        if dtype is None:
            raise NotSupportedError(f"it takes no steps, and its body declares no type for {name!r}")
        yield some.constant(np.empty([0, *(size if isinstance(size, int) else 0 for size in shape or ())]), dtype)


def _on_host(x: Tensor, role: str) -> int:
    if not x.evaluate:
        raise NotSupportedError(f"its {role} {COMPUTED}")
    (number,) = x.numbers
    return int(number)


@maps("Scan", structural=True)
def scan(
    *inputs: Tensor,
    body: Subgraph,
    num_scan_inputs: int,
    scan_input_axes: Ints | None = None,
    scan_input_directions: Ints | None = None,
    scan_output_axes: Ints | None = None,
    scan_output_directions: Ints | None = None,
) -> Iterator[Tensor]:
    """Unroll the body: a shape gives the number of steps."""
    states, scanned, zeros = list(inputs[:-num_scan_inputs]), inputs[-num_scan_inputs:], [0] * num_scan_inputs
    if not all(x.size for x in scanned):
        raise NotSupportedError("it scans an empty tensor, and WebNN has none")
    columns = [
        [x.narrow(axis, step, 1).resplit(axis) for step in range(x.shape[axis])][:: -1 if backwards else 1]
        for x, axis, backwards in zip(scanned, scan_input_axes or zeros, scan_input_directions or zeros, strict=True)
    ]
    history = []
    for elements in zip(*columns, strict=True):
        results = body(*states, *elements)
        states = results[: len(states)]
        history.append(results[len(states) :])
    yield from states
    for index, steps in enumerate(zip(*history, strict=True)):
        backwards = scan_output_directions[index] if scan_output_directions else 0
        yield stack(steps[:: -1 if backwards else 1], scan_output_axes[index] if scan_output_axes else 0)


@maps("SequenceEmpty", structural=True)
def empty_sequence(*, dtype: int | None = None) -> Tensors:
    del dtype  # each tensor has its own
    return []


@maps("SequenceConstruct", structural=True)
def construct(*items: Tensor) -> Tensors:
    return list(items)


@maps("SequenceInsert", structural=True)
def insert(items: Tensors, item: Tensor, position: int | None = None, /) -> Tensors:
    if position is None or position == len(items):
        return [*items, item]
    _check_position(items, position)
    return [*items[:position], item, *items[position:]]


@maps("SequenceErase", structural=True)
def erase(items: Tensors, position: int = -1, /) -> Tensors:
    _check_position(items, position)
    kept = list(items)
    del kept[position]
    return kept


@maps("SequenceAt", structural=True)
def item_at(items: Tensors, position: int, /) -> Tensor:
    _check_position(items, position)
    return items[position]


@maps("SequenceLength", structural=True, data_inputs=0)
def length(items: Tensors, /) -> Array:
    return np.array(len(items), np.int64)


@maps("SplitToSequence", structural=True)
def split_to_sequence(x: Tensor, sizes: Array | None = None, /, *, axis: int = 0, keepdims: Flag = 1) -> Tensors:
    total = x.shape[axis]
    if sizes is not None and sizes.ndim:
        return list(split(x, sizes.tolist(), axis=axis, outputs=sizes.size))
    size = 1 if sizes is None else int(sizes)
    parts = [x.narrow(axis, start, min(size, total - start)) for start in range(0, total, size)]
    return [part.resplit(axis) for part in parts] if sizes is None and not keepdims else parts


@maps("ConcatFromSequence", structural=True)
def concat_from_sequence(items: Tensors, /, *, axis: int, new_axis: Flag = 0) -> Tensor:
    return stack(items, axis) if new_axis else concat(items, axis)


def _check_position(items: Tensors, position: int) -> None:
    subject = f"node {items[0].target.label!r}: its position" if items else "the position in an empty sequence"
    Range((len(items),), "index").check(subject, np.array(position))
