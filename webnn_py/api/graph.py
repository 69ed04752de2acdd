"""MLGraph."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType

from ..errors import blame
from ..ir.types import Descriptor, Shape
from ..players.player import Kernel
from ..runtime.graph import BuiltGraph, check_names
from .data import describe


class MLGraph:
    """A compiled graph. `MLGraphBuilder.build` makes one."""

    def __init__(self, internal: BuiltGraph) -> None:
        self.internal = internal

    def __repr__(self) -> str:
        inputs, outputs = (
            ", ".join(f"{name!r}: {descriptor}" for name, descriptor in side.items())
            for side in (self.internal.inputs, self.internal.outputs)
        )
        return f"<MLGraph {{{inputs}}} -> {{{outputs}}}{', destroyed' if self.internal.destroyed else ''}>"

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

    def compute_shapes(self, input_shapes: Mapping[str, Sequence[int]]) -> dict[str, Shape]:
        """Give the shape of each output of a run on inputs of `input_shapes`, or raise why there can be none."""
        own = self.internal
        with blame("compute_shapes"):
            own.backend.check_alive()
            own.check_alive()
            check_names(input_shapes, own.inputs, "input", own.unused_inputs)
            given = []
            for name, declared in own.inputs.items():
                with blame(f"input {name!r}"):
                    given.append(describe(declared.data_type, input_shapes[name]))
            return {name: output.shape for name, output in own.fitted(tuple(given)).outputs.items()}

    def inspect(self) -> list[Kernel]:
        """List the kernels that a dispatch runs, in order. With named dimensions, they are those of the latest run."""
        return self.internal.kernels()

    def destroy(self) -> None:
        """Release the intermediates, and the constants that nothing else uses. Earlier dispatches still finish."""
        self.internal.destroy()
