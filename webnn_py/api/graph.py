"""MLGraph."""

from collections.abc import Mapping
from types import MappingProxyType

from ..ir.types import Descriptor
from ..players.player import Kernel
from ..runtime.graph import BuiltGraph


class MLGraph:
    """A compiled graph. `MLGraphBuilder.build` makes one."""

    def __init__(self, internal: BuiltGraph) -> None:
        self.internal = internal

    def __repr__(self) -> str:
        inputs, outputs = (
            ", ".join(f"{name!r}: {descriptor}" for name, descriptor in side.items())
            for side in (self.internal.inputs, self.internal.outputs)
        )
        return f"<MLGraph {{{inputs}}} -> {{{outputs}}}{'' if self.internal.program else ', destroyed'}>"

    @property
    def inputs(self) -> Mapping[str, Descriptor]:
        """The `data_type` and `shape` of each input that a run needs, by name. One that no output reads is left out."""
        return MappingProxyType(self.internal.inputs)

    @property
    def outputs(self) -> Mapping[str, Descriptor]:
        """The `data_type` and `shape` of each output, by name."""
        return MappingProxyType(self.internal.outputs)

    @property
    def devices(self) -> tuple[str, ...]:
        """Where the graph runs: ("gpu",) or ("cpu",)."""
        return ("gpu" if self.internal.backend.info.backend == "wgsl" else "cpu",)

    def inspect(self) -> list[Kernel]:
        """List the kernels that a dispatch runs, in order."""
        return self.internal.kernels()

    def destroy(self) -> None:
        """Release the intermediates, and the constants that nothing else uses. Earlier dispatches still finish."""
        self.internal.program = None
