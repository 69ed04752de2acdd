"""The result of `MLContext.profile`."""

from collections.abc import Iterable

from ..players.player import Kernel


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
