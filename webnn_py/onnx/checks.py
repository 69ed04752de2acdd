"""Hold indices to their ranges, each as soon as its values are known: at build, before a run, or on the device."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce

from webnn_py import MLGraphBuilder as Builder

from .ranges import Kind, Range
from .tensor import Check, Destination, Tensor


def check_range(values: Tensor, *sizes: int, kind: Kind = "index") -> None:
    """Require the values to fit an axis of this size. Coordinates have a size each."""
    target, allowed = values.target, Range(sizes, kind)
    if target.reached is not None and target.reached.at_hand and not target.reached.known:
        return
    if values.extremes and allowed.admits(*values.extremes()):
        return
    if values.listed is not None and allowed.admits(*values.listed):
        return
    if values.fixed and not values.is_open and target.reached is None:
        allowed.check(f"node {target.label!r}: a constant", values.known)
    elif values.size:
        target.checks.setdefault(Check(values, allowed, target.reached), target.label)


@contextmanager
def only_if(condition: Tensor) -> Iterator[None]:
    """Let the checks that are made within count only in a run where this scalar is true."""
    target, outer = condition.target, condition.target.reached
    target.reached = condition if outer is None or condition.at_hand else outer & condition
    try:
        yield
    finally:
        target.reached = outer


def take_input_checks(target: Destination) -> list[tuple[str, Range, str]]:
    """Remove the checks that a caller can make on its arrays, and list the input, the range and the node of each."""
    taken = []
    for check, node in list(target.checks.items()):
        if check.values.origin and check.reached is None:
            taken.append((check.values.origin, check.allowed, node))
            del target.checks[check]
    return taken


def verdict(target: Destination) -> tuple[Tensor, list[tuple[Range, str]]]:
    """Return one number for all checks, and the range and node of each. It is 0, or counts from 1 to a fault.

    The earliest fault has the highest number, and so wins: the later ones may only follow from it.
    """
    numbers, faults = [], []
    for (values, allowed, reached), node in reversed(target.checks.items()):
        target.label = node
        faults.append((allowed, node))
        (lowest, highest), depth = allowed.ends, len(allowed.sizes)
        coordinates = values.reshape(*values.shape, 1) if depth == 1 and values.is_open else values.reshape(-1, depth)
        outside = (coordinates < values.constant(lowest)) | (coordinates > values.constant(highest))
        flags = outside.where(values.constant(len(faults), "int32"), 0)
        number = flags.reduce(Builder.reduce_max, range(flags.rank), False)
        numbers.append(number if reached is None else reached.where(number, 0))
    return reduce(Tensor.maximum, numbers), faults
