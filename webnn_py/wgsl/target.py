"""The WGSL target: a device's limits, and how a graph is shaped and written for it."""

from functools import partial
from typing import NamedTuple

from ..compiler import routine
from ..compiler.limits import Limits
from ..compiler.prepare import prepare
from ..ir.graph import Graph
from .contraction import fuses_attention, gathered_tables, shaped
from .shader import Shader
from .templates import write
from .tuning import TUNINGS

_UNIFORM_ALIGNMENT = 256
_MOST_BINDINGS = 16
_MOST_WINDOWS = 4  # of one buffer. Every load from it tries them all.


class WgslTarget(NamedTuple):
    """The device to compile for. The defaults are WebGPU's."""

    max_buffer_bytes: int = 2**28
    max_binding_bytes: int = 2**27
    max_storage_buffers: int = 8
    tuning: str = "hardware"  # a key of `tuning.TUNINGS`
    fuse: bool = True

    @property
    def constant_growth(self) -> int:
        return 1

    @property
    def limits(self) -> Limits:
        window = 1 << min(self.max_binding_bytes, 2**31).bit_length() - 1
        buffer = min(self.max_buffer_bytes, _MOST_WINDOWS * window, 2**32)
        return Limits(buffer, window, min(self.max_storage_buffers, _MOST_BINDINGS), self.fuse)

    def prepare(self, graph: Graph) -> Graph:
        shape = partial(shaped, tuning=TUNINGS[self.tuning], tables=gathered_tables(graph))
        return prepare(graph, self.limits, shape, fuses_attention)

    def lower(self, graph: Graph) -> routine.Routine[Shader]:
        writer = partial(write, window_bytes=self.limits.window_bytes, tuning=TUNINGS[self.tuning])
        return routine.lower(graph, self.limits, writer, _UNIFORM_ALIGNMENT)
