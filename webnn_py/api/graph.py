"""MLGraph."""

from collections.abc import Mapping
from types import MappingProxyType

from ..errors import InvalidStateError
from ..ir.types import Descriptor
from ..players.player import Kernel
from ..runtime.backend import Backend, Program


class MLGraph:
    """A compiled graph. `MLGraphBuilder.build` makes one."""

    def __init__(
        self,
        backend: Backend,
        program: Program,
        inputs: dict[str, Descriptor],
        outputs: dict[str, Descriptor],
        unused: set[str],
    ) -> None:
        self._backend, self._inputs, self._outputs, self._unused_inputs = backend, inputs, outputs, unused
        self._program: Program | None = program

    def __repr__(self) -> str:
        inputs, outputs = (
            ", ".join(f"{name!r}: {descriptor}" for name, descriptor in side.items())
            for side in (self._inputs, self._outputs)
        )
        return f"<MLGraph {{{inputs}}} -> {{{outputs}}}{'' if self._program else ', destroyed'}>"

    def __sizeof__(self) -> int:
        """Count the bytes that it keeps alive on the device too."""
        return super().__sizeof__() + sum(buffer.size for buffer in (self._program.buffers if self._program else ()))

    @property
    def inputs(self) -> Mapping[str, Descriptor]:
        """The `data_type` and `shape` of each input that a run needs, by name. One that no output reads is left out."""
        return MappingProxyType(self._inputs)

    @property
    def outputs(self) -> Mapping[str, Descriptor]:
        """The `data_type` and `shape` of each output, by name."""
        return MappingProxyType(self._outputs)

    @property
    def devices(self) -> tuple[str, ...]:
        """Where the graph runs: ("gpu",) or ("cpu",)."""
        return ("gpu" if self._backend.info.backend == "wgsl" else "cpu",)

    def inspect(self) -> list[Kernel]:
        """List the kernels that a dispatch runs, in order."""
        return self._backend.player.kernels(self._use().routine)

    def destroy(self) -> None:
        """Release the intermediates, and the constants that nothing else uses. Earlier dispatches still finish."""
        self._program = None

    def _use(self) -> Program:
        program = self._program
        if program is None:
            raise InvalidStateError("the graph is destroyed")
        return program
