"""MLGraph."""

from ..backend import Kernel, Program
from ..errors import InvalidStateError
from .data import Descriptor


class MLGraph:
    """A compiled graph. `MLGraphBuilder.build` makes one."""

    def __init__(
        self,
        program: Program,
        inputs: dict[str, Descriptor],
        outputs: dict[str, Descriptor],
        unused: set[str],
    ) -> None:
        self._backend, self._inputs, self._outputs, self._unused_inputs = (
            program.backend,
            inputs,
            outputs,
            unused,
        )
        self._program: Program | None = program

    @property
    def devices(self) -> tuple[str, ...]:
        """Where the graph runs: ("gpu",) or ("cpu",)."""
        return ("gpu" if self._backend.accelerated else "cpu",)

    def inspect(self) -> list[Kernel]:
        """List the kernels that a dispatch runs, in order."""
        return list(self._use().kernels)

    def destroy(self) -> None:
        """Release the intermediates, and the constants that nothing else uses. Earlier dispatches still finish."""
        self._program = None

    def _use(self) -> Program:
        program = self._program
        if program is None:
            raise InvalidStateError("the graph is destroyed")
        return program
