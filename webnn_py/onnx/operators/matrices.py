"""Matrix products."""

from collections import Counter
from math import prod

from webnn_py import MLGraphBuilder as Builder
from webnn_py import NotSupportedError

from .. import integers
from ..tensor import Tensor
from ..types import is_float
from .declare import Flag, maps


@maps("MatMul")
def matmul(a: Tensor, b: Tensor, /) -> Tensor:
    return product(a, b)


def product(a: Tensor, b: Tensor) -> Tensor:
    """Multiply as NumPy does."""
    if b.rank == 1:
        return product(a, b.reshape(-1, 1)).resplit(-1)
    if a.rank == 1:
        return product(a.reshape(1, -1), b).resplit(-2)
    if a.shape[-1] != b.shape[-2]:
        raise ValueError(f"cannot multiply matrices of {list(a.shape)} and {list(b.shape)}")
    if is_float(a.dtype):
        return a @ b
    if a.dtype == "int32":
        return a.apply(integers.matmul, b)
    return (a.reshape(*a.shape, 1) * b.resplit(-2, 1, b.shape[-2])).sum(-2)


@maps("Gemm")
def gemm(
    a: Tensor,
    b: Tensor,
    c: Tensor | None = None,
    /,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: Flag = 0,
    transB: Flag = 0,
) -> Tensor:
    c = c if beta else None
    if not is_float(a.dtype) and (alpha % 1 or beta % 1):
        raise NotSupportedError("integers cannot be scaled by a fraction")
    if is_float(a.dtype) and a.rank == 2:
        return a.apply(Builder.gemm, b, c=c, alpha=alpha, beta=beta, a_transpose=bool(transA), b_transpose=bool(transB))
    result = product(a.move_axis(-1, -2) if transA and a.rank > 1 else a, b.transpose(1, 0) if transB else b)
    if is_float(a.dtype):  # so that the factors are not rounded to float16
        result, c = result.apply(Builder.linear, alpha=alpha), c and c.apply(Builder.linear, alpha=beta)
        return result if c is None else result + c
    return result * alpha if c is None else result * alpha + c * beta


@maps("Einsum")
def einsum(*operands: Tensor, equation: str) -> Tensor:
    subscripts, wanted = _parse(equation, [x.rank for x in operands])
    terms = [_diagonal(x, letters) for x, letters in zip(operands, subscripts, strict=True)]
    x, letters = terms.pop(0)
    while terms:
        other, other_letters = terms.pop(0)
        x, letters = _contract(x, letters, other, other_letters, wanted + "".join(later for _, later in terms))
    return _arranged(x, letters, wanted)


def _parse(equation: str, ranks: list[int]) -> tuple[list[str], str]:
    """Return each operand's letters and the result's, with digits for the axes of an ellipsis."""
    left, arrow, right = equation.replace(" ", "").partition("->")
    widths = [rank - len(term.replace("...", "")) for term, rank in zip(left.split(","), ranks, strict=True)]
    digits = "01234567"[: max(widths)]
    terms = [term.replace("...", digits[len(digits) - n :]) for term, n in zip(left.split(","), widths, strict=True)]
    once = sorted(letter for letter, count in Counter(left).items() if count == 1 and letter.isalpha())
    return terms, (right if arrow else "..." + "".join(once)).replace("...", digits)


def _diagonal(x: Tensor, letters: str) -> tuple[Tensor, str]:
    """Make one axis of those that share a letter."""
    while repeated := [letter for letter in letters if letters.count(letter) > 1]:
        pair = letters.index(repeated[0]), letters.rindex(repeated[0])
        others, size = [axis for axis in range(x.rank) if axis not in pair], x.shape[pair[0]]
        x = x.transpose(*others, *pair).reshape(*(x.shape[axis] for axis in others), size * size)
        x, letters = x.narrow(-1, 0, size, size + 1), "".join(letters[axis] for axis in others) + repeated[0]
    return x, letters


def _arranged(x: Tensor, letters: str, wanted: str) -> Tensor:
    """Sum over the axes that are not wanted, and put the others in order."""
    summed = [axis for axis, letter in enumerate(letters) if letter not in wanted]
    kept = [letter for letter in letters if letter in wanted]
    return (x.sum(*summed) if summed else x).transpose(*map(kept.index, wanted))


def _contract(a: Tensor, a_letters: str, b: Tensor, b_letters: str, needed: str) -> tuple[Tensor, str]:
    """Multiply two operands as stacks of matrices."""
    batch = "".join(letter for letter in a_letters if letter in b_letters and letter in needed)
    summed = "".join(letter for letter in a_letters if letter in b_letters and letter not in needed)
    rows = "".join(letter for letter in a_letters if letter not in b_letters and letter in needed)
    columns = "".join(letter for letter in b_letters if letter not in a_letters and letter in needed)
    a, b = _arranged(a, a_letters, batch + rows + summed), _arranged(b, b_letters, batch + columns + summed)
    pairs = zip(a.shape[len(batch + rows) :], b.shape[len(batch + columns) :], strict=True)
    inner = [other if size == 1 else size for size, other in pairs]
    a, b = a.expand(*a.shape[: len(batch + rows)], *inner), b.expand(*b.shape[: len(batch + columns)], *inner)
    left, right = (x.reshape(*x.shape[: len(batch)], -1, prod(inner)) for x in (a, b))
    result = product(left, right.move_axis(-1, -2))
    sizes = (*a.shape[len(batch) : len(batch + rows)], *b.shape[len(batch) : len(batch + columns)])
    return result.reshape(*result.shape[:-2], *sizes), batch + rows + columns
