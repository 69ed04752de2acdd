"""A kernel as a WebGPU player takes it."""

import re
from typing import NamedTuple


class Shader(NamedTuple):
    code: str
    bindings: tuple[str, ...]  # each a GPUBufferBindingType; the first holds the step's parameters

    @property
    def invocations(self) -> int:
        """The size of its workgroup, which is one row. A stored shader has only its code to tell it."""
        (size,) = re.findall(r"^@compute @workgroup_size\((\d+)\)", self.code, re.MULTILINE)
        return int(size)
