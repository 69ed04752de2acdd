"""Control flow and sequences, all resolved while the graph is built."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from webnn_py import NotSupportedError

from ..tensor import Tensor, concat, stack
from ..types import Array
from .declare import Flag, Ints, maps
from .shapes import split

Subgraph = Callable[..., list[Any]]
Tensors = list[Tensor]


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
def branch(condition: int, /, *, then_branch: Subgraph, else_branch: Subgraph) -> Iterator[Any]:
    yield from then_branch() if condition else else_branch()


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
    return [*items, item] if position is None else [*items[:position], item, *items[position:]]


@maps("SequenceErase", structural=True)
def erase(items: Tensors, position: int = -1, /) -> Tensors:
    kept = list(items)
    del kept[position]
    return kept


@maps("SequenceAt", structural=True)
def item_at(items: Tensors, position: int, /) -> Tensor:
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
