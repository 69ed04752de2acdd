"""A kernel as a WebGPU player takes it."""

from typing import NamedTuple


class Shader(NamedTuple):
    code: str
    bindings: tuple[str, ...]  # each a GPUBufferBindingType; the first holds the step's parameters
