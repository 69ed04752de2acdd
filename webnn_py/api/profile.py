"""Timing a graph's kernels."""

from collections.abc import Iterable, Mapping
from typing import Any

from ..errors import blame
from ..players.player import Kernel
from ..promise import eager
from ..runtime import tensors
from . import arrays
from .graph import MLGraph
from .webnn import Context, Tensors


class Profile(list[float]):
    """The seconds that each of `kernels` took, in the order that they run. It prints as a table."""

    def __init__(self, seconds: Iterable[float], kernels: list[Kernel]) -> None:
        super().__init__(seconds)
        self.kernels = kernels

    def __repr__(self) -> str:
        if len(self) != len(self.kernels):  # It is a list, so its owner may have changed it.
            return super().__repr__()
        total = sum(self)
        width = max(map(len, ["kernel", *(kernel.name for kernel in self.kernels)]))
        rows = [
            f"{seconds * 1000:9.3f}  {seconds / (total or 1):6.1%}  {name:{width}}  {', '.join(operators)}"
            for seconds, (name, operators, _) in zip(self, self.kernels, strict=True)
        ]
        header = f"{'ms':>9}  {'share':>6}  {'kernel':{width}}  operators"
        return "\n".join([header, *rows, f"{total * 1000:9.3f}  {'':6}  total"])


@eager
async def time_kernels(context: Context, graph: MLGraph, inputs: Tensors, outputs: Tensors) -> list[float]:
    return list(await tabulate(context, graph, inputs, outputs))


async def tabulate(context: Context, graph: MLGraph, inputs: Mapping[str, Any], outputs: Tensors | None) -> Profile:
    if outputs is None:
        fit, read, written = await arrays.bind(context, graph, inputs, "profile")
    with blame("profile"):
        if outputs is not None:
            fit, read, written = context.bind(graph, inputs, outputs)
        timed = tensors.run(context.backend, fit.profile, read, written)
        assert timed
        return Profile(*await context.unless_lost(timed))
