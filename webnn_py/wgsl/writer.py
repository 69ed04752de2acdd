"""Write one kernel as a shader."""

import struct

from ..compiler.kernel import Body, Stored
from ..compiler.limits import Limits
from ..compiler.routine import Written
from ..errors import NotSupportedError
from . import kernels
from .emit import Emitter
from .matmul import matmul_kernel
from .shader import Shader
from .tuning import Tuning

_TEMPLATES = {
    "map": kernels.map_kernel,
    "row": kernels.row_kernel,
    "matmul": matmul_kernel,
    "scan": kernels.scan_kernel,
    "scatter": kernels.scatter_kernel,
}


def write(body: Body, limits: Limits, tuning: Tuning) -> Written[Shader]:
    no_quads: set[Stored] = set()
    while True:
        emit = Emitter(body, limits, tuning, no_quads)
        _TEMPLATES[body.template](emit)
        wasteful = {node for node, binding in emit.memory.reads.items() if binding.wastes_loads()}
        if not wasteful:
            break
        no_quads |= wasteful
    shader, bindings = emit.finish()
    windows = [(binding.storage.number, *window) for binding in bindings for window in binding.windows]
    if len(windows) > limits.bindings:
        raise NotSupportedError(
            f"it needs {len(windows)} storage buffers, but this device's limit is {limits.bindings}"
        )
    words = emit.memory.parameters + [0] * (-len(emit.memory.parameters) % 4)
    return Written(shader, struct.pack(f"<{len(words)}I", *words), windows, emit.workgroups)
