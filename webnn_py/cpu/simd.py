"""Record calls of the WebAssembly kernels. Each `try_` function says whether its kernel took the work."""

from collections.abc import Sequence
from math import inf, prod

import numpy as np
from numpy.typing import ArrayLike

from ..ir.reductions import Roles
from . import wasm
from .refs import Ref, existing, merged_axes
from .tape import Address, Tape

# In the order of the numbers that rows.wat knows them by.
MAP_OPS = (
    *("copy", "add", "sub", "mul", "div", "max", "min", "clip", "neg", "abs", "sqrt"),
    *("exp", "tanh", "erf", "gelu"),
)
FOLD_OPS = {"dot": 0.0, "add": -0.0, "max": -inf, "min": inf}  # with the value that each starts from
_ITEM = 4  # bytes


def available() -> bool:
    return wasm.kernels() is not None


def try_map(tape: Tape, op: str, sources: Sequence[Ref], out: Ref, low: float = 0, high: float = 0) -> bool:
    """Compute `out` from arrays of its shape. `low` and `high` are the bounds of a clip."""
    kernels = wasm.kernels()
    if not kernels or op not in MAP_OPS or out.dtype != np.float32:
        return False
    a, b = _operands(sources)
    axes = merged_axes(out, a, b)
    if not _fits(axes):
        return False
    tape.call(kernels.map, MAP_OPS.index(op), *_walk(axes, out, a, b), low, high)
    return True


def try_fold(tape: Tape, op: str, sources: Sequence[Ref], taps: Sequence[int], out: Ref) -> bool:
    """Combine along the axes `taps`, one element after another. `out` is dense, with size 1 along those."""
    kernels = wasm.kernels()
    if not kernels or op not in FOLD_OPS or out.dtype != np.float32:
        return False
    a, b = _operands(sources)
    axes = merged_axes(out, a, b)
    if not _fits(axes):
        return False
    offsets = np.zeros((1, 2), np.int64)
    for axis in taps:
        steps = np.outer(np.arange(a.shape[axis]), [a.strides[axis] * _ITEM, b.strides[axis] * _ITEM])
        offsets = (offsets[:, np.newaxis] + steps).reshape(-1, 2)
    tap_list = _table(offsets), len(offsets), FOLD_OPS[op]
    tape.call(kernels.fold, list(FOLD_OPS).index(op), *_walk(axes, out, a, b), *tap_list)
    return True


def try_gemv(tape: Tape, a: Ref, b: Ref, roles: Roles, out: Ref) -> bool:
    """As `try_gemm`, where `a` has one row and `b` is dense one way, in whole vectors."""
    kernels = wasm.kernels()
    if not kernels or roles.rows:
        return False
    summed = b.in_memory_order(roles.summed)
    groups = [
        merged_axes(a.transposed(roles.batch), b.transposed(roles.batch)) or [(1, 0, 0)],
        merged_axes(b.transposed(roles.columns)) or [(1, 0)],
        merged_axes(a.transposed(summed), b.transposed(summed)),
    ]
    if any(len(group) != 1 for group in groups):
        return False
    [(stack, a_stride, b_stride)], [(columns, across)], [(steps, along, down)] = groups
    by_rows = across == 1 and columns % 4 == 0 and steps % 4 == 0
    by_columns = across != 1 and down == 1 and steps % 8 == 0
    if along != 1 or not (by_rows or by_columns):
        return False
    layout = stack, a_stride * _ITEM, b_stride * _ITEM, columns, across * _ITEM, steps, down * _ITEM
    tape.call(kernels.gemv, Address(out), Address(a), Address(b), *layout)
    return True


def try_gemm(tape: Tape, a: Ref, b: Ref, roles: Roles, out: Ref) -> bool:
    """Write the product to `out`, which is dense in the order of batch, rows and columns."""
    kernels = wasm.kernels()
    if not kernels:
        return False
    batch, rows, columns, summed = roles
    # Packing gathers four lines at a time, or else four steps of the sum. Serve an operand that needs the latter.
    needy = [x for x, lines in [(a, rows), (b, columns)] if lines and x.strides[lines[-1]] != 1]
    summed = max(needy or [a], key=lambda x: x.size).in_memory_order(summed)
    groups = [(a, batch), (a, rows), (a, summed), (b, batch), (b, columns), (b, summed)]
    starts: list[int] = []
    lists: list[int] = []
    for x, axes in groups:
        starts.append((len(groups) + len(lists)) * _ITEM)
        (_, outermost), *inner = merged_axes(x.transposed(axes)) or [(1, 0)]
        for size, stride in [*reversed(inner), (0, outermost)]:
            lists += [size, stride * _ITEM]
    sizes = [prod(max(a.shape[axis], b.shape[axis]) for axis in axes) for axes in roles]
    tape.call(kernels.gemm, Address(out), Address(a), Address(b), _table(starts + lists), *sizes)
    return True


def _operands(sources: Sequence[Ref]) -> tuple[Ref, Ref]:
    """Return two operands. A lone one is joined by its own first element."""
    a = sources[0]
    return a, sources[1] if len(sources) > 1 else a._replace(strides=(0,) * len(a.shape))


def _fits(axes: Sequence[tuple[int, ...]]) -> bool:
    """Tell whether rows.wat can take the innermost axis: `out` dense, and `b` dense or broadcast."""
    return bool(axes) and axes[-1][1] == 1 and axes[-1][3] in (0, 1)


def _walk(axes: Sequence[Sequence[int]], *arrays: Ref) -> list[Address | int]:
    table = _table([[size, *(stride * _ITEM for stride in strides)] for size, *strides in axes])
    return [*map(Address, arrays), table, len(axes)]


def _table(numbers: ArrayLike) -> Address:
    return Address(existing(np.array(numbers, np.int64).astype(np.int32)))
