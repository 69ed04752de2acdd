"""What the compiler is given, and what it hands to a driver."""

from typing import NamedTuple


class Target(NamedTuple):
    """The device to compile for. The defaults are WebGPU's."""

    max_buffer_bytes: int = 2**28
    max_binding_bytes: int = 2**27
    max_storage_buffers: int = 8
    tuning: str = "hardware"  # a key of `tuning.TUNINGS`
    fuse: bool = True  # off, every computed node gets a buffer: for tests of fusion

    @property
    def window_bytes(self) -> int:
        """A buffer that is too large to bind is bound as several windows of this size."""
        return 1 << min(self.max_binding_bytes, 2**31).bit_length() - 1

    @property
    def max_tensor_bytes(self) -> int:
        """The largest 2^k - 1 that fits one buffer and two windows."""
        return (1 << min(self.max_buffer_bytes, 2 * self.window_bytes, 2**31).bit_length() - 1) - 1


class Shader(NamedTuple):
    code: str
    bindings: tuple[str, ...]  # each a GPUBufferBindingType


class Step(NamedTuple):
    """One dispatch."""

    name: str
    operators: tuple[str, ...]
    shader: int
    bindings: tuple[tuple[int, int, int], ...]  # slot, offset, size
    workgroups: tuple[int, int]


class Plan(NamedTuple):
    """Slots number the buffers: the parameters, the intermediates, then the constants, inputs and outputs."""

    shaders: list[Shader]
    steps: list[Step]
    parameters: bytes  # every step's uniform data
    intermediates: list[int]  # their sizes

    def source(self, step: Step) -> str:
        """Return a step's shader, headed by what it computes. The device never sees labels."""
        return "".join(f"// {operator}\n" for operator in step.operators) + self.shaders[step.shader].code
