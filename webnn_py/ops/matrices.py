"""Matrix products."""

from ..errors import blame
from ..ir.movement import broadcast
from ..ir.node import Node
from ..ir.reductions import matmul, swap_last
from .declare import OpSet, operator
from .limits import FLOATS


class MatrixOps(OpSet):
    @operator(a=FLOATS.ranks(2), b=FLOATS.ranks(2))
    def matmul(self, a: Node, b: Node, *, label: str = "") -> Node:
        """Multiply the matrices in the last two axes: `a` [..., m, k] by `b` [..., k, n]. The other axes broadcast."""
        return matmul(a, b)

    @operator(a=FLOATS.rank(2), b=FLOATS.rank(2), c=FLOATS.ranks(0, 2))
    def gemm(
        self,
        a: Node,
        b: Node,
        *,
        c: Node | None = None,
        alpha: float = 1.0,
        beta: float = 1.0,
        a_transpose: bool = False,
        b_transpose: bool = False,
        label: str = "",
    ) -> Node:
        """Compute `alpha` * `a` @ `b` + `beta` * `c`, for matrices.

        `c`: broadcasts to the product's shape. By default nothing is added.
        `a_transpose`, `b_transpose`: whether to transpose that matrix first.
        """
        result = _scaled(matmul(swap_last(a) if a_transpose else a, swap_last(b) if b_transpose else b), alpha)
        if c is None:
            return result
        with blame("c"):
            return result + broadcast(_scaled(c, beta), result.shape)


def _scaled(x: Node, factor: float) -> Node:
    return x if factor == 1 else factor * x
