"""The WGSL target: a device's limits, and how a graph is shaped and written for it."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

from ..compiler import routine
from ..compiler.integers import Dots, in_floats
from ..compiler.kernel_limits import Limits
from ..compiler.plan import Expect, Plan, Stage
from ..compiler.prepare import prepare
from ..compiler.stages import in_stages
from ..errors import NotSupportedError
from ..ir.graph import Graph
from ..ir.node import Concat
from ..ir.types import ceil_div
from .contraction import fuses_attention, gathered_tables, shaped
from .shader import Shader
from .templates import MOST_INSTRUCTIONS, write
from .tuning import TUNINGS, Tuning

# Every limit of WebGPU's that a kernel can meet.
LIMITS = (
    "maxBufferSize",
    "maxStorageBufferBindingSize",
    "maxStorageBuffersPerShaderStage",
    "maxComputeInvocationsPerWorkgroup",
    "maxComputeWorkgroupSizeX",
    "maxComputeWorkgroupStorageSize",
    "maxComputeWorkgroupsPerDimension",
    "minUniformBufferOffsetAlignment",
)

_PACKED_DOTS = {"packed_4x8_integer_dot_product": 1}
_MOST_BINDINGS = 16
_MOST_WINDOWS = 4  # of one buffer. Every load from it tries them all.


class WgslTarget(NamedTuple):
    """The device to compile for. The defaults are WebGPU's."""

    max_buffer_bytes: int = 2**28
    max_binding_bytes: int = 2**27
    max_storage_buffers: int = 8
    tuning: str = "hardware"  # a key of `tuning.TUNINGS`
    fuse: bool = True
    max_invocations: int = 256  # of a workgroup, which is one row; 128 in compatibility mode
    max_workgroup_bytes: int = 2**14
    max_workgroups: int = 65535  # along one axis
    uniform_alignment: int = 256
    packed_dots: bool = False  # whether its WGSL has `dot4I8Packed`

    @classmethod
    def of(cls, limits: Mapping[str, int], tuning: str = "hardware", packed_dots: bool = False) -> "WgslTarget":
        """Make the target of a device, given its `LIMITS`."""
        buffer, binding, count, invocations, width, memory, workgroups, alignment = (limits[name] for name in LIMITS)
        return cls(
            buffer,
            binding,
            count,
            tuning,
            max_invocations=min(invocations, width),
            max_workgroup_bytes=memory,
            max_workgroups=workgroups,
            uniform_alignment=max(alignment, 256),  # A finer one would save little, and tie a routine to its device.
            packed_dots=packed_dots,
        )

    @property
    def fitted_tuning(self) -> Tuning:
        return TUNINGS[self.tuning].within(self.max_invocations, self.max_workgroup_bytes)

    @property
    def constant_growth(self) -> int:
        return 1

    @property
    def spare_capacity(self) -> int:
        return 4

    @property
    def limits(self) -> Limits:
        window = 1 << min(self.max_binding_bytes, 2**31).bit_length() - 1
        buffer = min(self.max_buffer_bytes, _MOST_WINDOWS * window, 2**32)
        return Limits(buffer, window, min(self.max_storage_buffers, _MOST_BINDINGS), MOST_INSTRUCTIONS, self.fuse)

    def prepare(self, graph: Graph) -> Graph:
        shape = partial(shaped, tuning=self.fitted_tuning, tables=gathered_tables(graph))
        rewrite = Dots(graph, on_gpu=True).rewritten if self.packed_dots else in_floats
        return prepare(graph, self.limits, partial(rewrite, shape=shape), fuses_attention)

    def lower(self, graph: Graph, expect: Expect | None) -> routine.Routine[Shader]:
        writer = partial(write, window_bytes=self.limits.window_bytes, tuning=self.fitted_tuning)
        lowered = routine.lower(graph, self.limits, writer, self.uniform_alignment, expect)
        for step in lowered.steps:
            if max(step.grid) > self.max_workgroups:
                raise NotSupportedError(
                    f"{', '.join(step.operators)}: it needs {max(step.grid)} workgroups along one axis, "
                    f"but this device's limit is {self.max_workgroups}"
                )
        return lowered._replace(steps=_in_submits(lowered.steps, self.fitted_tuning.submit_work))

    def refitted(self, plan: Plan[routine.Routine[Shader]]) -> Plan[routine.Routine[Shader]]:
        """Make another device's plan this one's. Its constants keep their layouts, and its buffers their order."""
        written_for, limits = plan.target, self.limits
        assert isinstance(written_for, WgslTarget)

        def refit(stage: Stage[routine.Routine[Shader]]) -> Stage[routine.Routine[Shader]]:
            if self._can_run(stage.routine, written_for):
                return stage
            if stage.graph is None:
                raise NotSupportedError("a saved graph was compiled for a device with higher limits")
            graph = stage.graph.rewritten(lambda node, _: in_stages(node, limits) if isinstance(node, Concat) else node)
            return Stage(self.lower(graph, None), stage.constants, graph)

        setup = [(refit(stage), results) for stage, results in plan.setup]
        return plan._replace(target=self, setup=setup, run=refit(plan.run))

    def offers(self) -> dict[str, int]:
        """Return the most that a routine may need, under WebGPU's names."""
        return {
            "maxBufferSize": self.max_buffer_bytes,
            "maxStorageBufferBindingSize": self.max_binding_bytes,
            "maxStorageBuffersPerShaderStage": self.max_storage_buffers,
            "maxComputeInvocationsPerWorkgroup": self.max_invocations,
            "maxComputeWorkgroupSizeX": self.max_invocations,
            "maxComputeWorkgroupStorageSize": self.max_workgroup_bytes,
            "maxComputeWorkgroupsPerDimension": self.max_workgroups,
        } | (_PACKED_DOTS if self.packed_dots else {})

    def needs(self, routines: Sequence[routine.Routine[Shader]]) -> dict[str, int]:
        """Return what routines that were written for this target use of its offer."""
        steps = [step for each in routines for step in each.steps]
        bindings = [binding for step in steps for binding in step.bindings]
        buffers = [offset + size for _, offset, size in bindings] + [size for each in routines for size in each.scratch]
        has_dots = any("dot4I8Packed(" in shader.code for each in routines for shader in each.kernels)
        invocations = max(shader.invocations for each in routines for shader in each.kernels)
        return {
            "maxBufferSize": ceil_div(max(buffers), 4) * 4,
            "maxStorageBufferBindingSize": max(size for _, _, size in bindings),
            "maxStorageBuffersPerShaderStage": max(len(step.bindings) for step in steps),
            "maxComputeInvocationsPerWorkgroup": invocations,
            "maxComputeWorkgroupSizeX": invocations,
            "maxComputeWorkgroupStorageSize": self.fitted_tuning.workgroup_bytes,
            "maxComputeWorkgroupsPerDimension": max(max(step.grid) for step in steps),
        } | (_PACKED_DOTS if has_dots else {})

    def _can_run(self, lowered: routine.Routine[Shader], written_for: "WgslTarget") -> bool:
        needs = written_for.needs([lowered])
        aligned = written_for.uniform_alignment >= self.uniform_alignment
        return aligned and all(least <= self.offers().get(name, 0) for name, least in needs.items())


def _in_submits(steps: list[routine.Step], most: int) -> list[routine.Step]:
    """Start a new submit at each step that would make the one before too long."""
    marked, work = [], 0
    for step in steps:
        full = work > 0 and work + step.work > most
        work = step.work if full else work + step.work
        marked.append(step._replace(submits=True) if full else step)
    return marked
