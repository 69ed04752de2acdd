"""The player for wgpu-py.

wgpu-py aborts the process when it is handed a destroyed object, so nothing here destroys one: a buffer is freed
when its last reference goes. It also has no `device.lost`, so any failure of the queue counts as a loss.
"""

import os
import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from itertools import pairwise
from multiprocessing.pool import ThreadPool
from threading import RLock, Thread
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from ..compiler.routine import Routine, Step
from ..errors import InvalidStateError, OperationError
from ..host.data import Bytes
from ..ir.types import ceil_div
from ..promise import Promise, eager
from ..wgsl.shader import Shader
from ..wgsl.target import LIMITS
from .gpu import WANTED_LIMITS, Adapter, GpuPlayer
from .player import Staging

# wgpu keeps the staging copy of each write, and each dropped buffer, until a later submit has finished. It also loses
# the device if it cannot stage a write. So writes go in pieces, and the queue is flushed for each so many bytes.
_PENDING_BYTES = 2**25
_CACHED_PIPELINES = 256
_IDLE_STAGING = 4  # read-back buffers kept for reuse
_COMPUTE = 0x4  # GPUShaderStage

_players: WeakValueDictionary[int, "WgpuPlayer"] = WeakValueDictionary()
_first_process = cache(os.getpid)


@eager
async def request_adapter(power_preference: str) -> Adapter | str:
    wgpu = _import_wgpu()
    try:
        adapter = wgpu.gpu.request_adapter_sync(
            power_preference=None if power_preference == "default" else power_preference
        )
    except RuntimeError:
        return "there is no WebGPU adapter (on Linux, install a Vulkan driver)"

    @eager
    async def open_device() -> GpuPlayer | str:
        limits = {_kebab(name): adapter.limits[_kebab(name)] for name in WANTED_LIMITS}
        try:
            device = adapter.request_device_sync(required_limits=limits)
        except (RuntimeError, wgpu.GPUError) as error:
            return str(error)
        return await adopt(device)

    return Adapter(*_describe(adapter.info), open_device)


@eager
async def adopt(device: Any) -> GpuPlayer:
    if not isinstance(device, _import_wgpu().GPUDevice):
        raise TypeError(f"gpu_device must be a wgpu.GPUDevice, not {type(device).__name__}")
    return _players.get(id(device)) or _players.setdefault(id(device), WgpuPlayer(device))


def _refuse_after_fork() -> None:
    """wgpu's threads do not survive a fork, and the child would hang."""
    if _first_process() != os.getpid():
        raise InvalidStateError("WebGPU cannot be used after a fork: start the process with spawn")


def _import_wgpu() -> Any:
    _refuse_after_fork()
    if os.name == "posix":  # Mesa complains on stderr when this is unset
        os.environ.setdefault("XDG_RUNTIME_DIR", tempfile.gettempdir())
    import wgpu

    return wgpu


def _kebab(name: str) -> str:
    return re.sub("[A-Z]", lambda capital: f"-{capital[0].lower()}", name)


def _describe(info: Any) -> tuple[str, bool]:
    name = f"{info['device']} ({', '.join(filter(None, [info['backend_type'], info['description']]))})"
    return name, info["adapter_type"] == "CPU"


class _Loaded(NamedTuple):
    step: Step
    pipeline: Any
    layout: Any
    group: Any  # None if it binds an input or an output


class _Program(NamedTuple):
    steps: list[_Loaded]
    parameters: Any
    buffers: Sequence[Any]


def _submits(steps: list[_Loaded]) -> list[list[_Loaded]]:
    starts = [number for number, loaded in enumerate(steps) if loaded.step.submits or not number]
    return [steps[start:stop] for start, stop in pairwise([*starts, len(steps)])]


class WgpuPlayer(GpuPlayer):
    def __init__(self, device: Any) -> None:
        limits = {name: device.limits[_kebab(name)] for name in LIMITS}
        super().__init__(*_describe(device.adapter.info), limits, packed_dots=True)
        self._device, self._error = device, _import_wgpu().GPUError
        self._pipelines: dict[Shader, tuple[Any, Any]] = {}
        self._lock = RLock()
        self._staging: list[Any] = []
        self._pending_bytes = 0

    def poll(self) -> None:
        _refuse_after_fork()
        # The application may have destroyed its device. wgpu-py shows it only by dropping this thread.
        if getattr(self._device, "_poller", True) is None and not self.loss:
            self.lose("the GPUDevice was destroyed")

    def drives(self, device: Any) -> bool:
        return device is self._device

    def create(self, size: int, data: Bytes | None) -> tuple[Any, Promise[None]]:
        created: Promise[None] = Promise()
        try:
            buffer = self._buffer(size, "STORAGE | COPY_SRC | COPY_DST", data)
        except MemoryError:
            created.reject(MemoryError())
            return None, created
        created.resolve(None)
        return buffer, created

    def write(self, buffer: Any, data: Bytes) -> None:
        assert isinstance(data, memoryview)
        with self._using_queue() as queue:
            for start in range(0, len(data), _PENDING_BYTES):
                piece = data[start : start + _PENDING_BYTES]
                self._make_room(len(piece))
                queue.write_buffer(buffer, start, bytes(piece) + bytes(-len(piece) % 4) if len(piece) % 4 else piece)

    def read(self, buffer: Any, size: int) -> Promise[Bytes]:
        promise: Promise[Bytes] = Promise()
        with self._using_queue() as queue:
            staging = self._idle_staging(ceil_div(size, 4) * 4) or self._buffer(size, "MAP_READ | COPY_DST")
            encoder = self._device.create_command_encoder()
            encoder.copy_buffer_to_buffer(buffer, 0, staging, 0, staging.size)
            queue.submit([encoder.finish()])
            mapped = staging.map_async("READ_NOSYNC")

        @eager
        async def collect() -> Bytes:
            with self._as_loss():
                mapped.sync_wait()
            with self._using_queue():
                data: memoryview = staging.read_mapped()
                staging.unmap()
                self._staging = [*self._staging[1 - _IDLE_STAGING :], staging]
                self._pending_bytes = 0
            return data[:size]

        # Not an executor, which refuses work once the main thread has ended.
        Thread(target=lambda: collect().then(promise.adopt), name="webnn-read").start()
        return promise

    @eager
    async def load(self, routine: Routine[Shader], buffers: Sequence[Any]) -> Any:
        steps = []
        with self._using_queue():
            pipelines = self._pipelines_for(routine)
            parameters = self._buffer(len(routine.parameters), "UNIFORM | COPY_DST", memoryview(routine.parameters))
            for step in routine.steps:
                pipeline, layout = pipelines[step.kernel]
                fixed = all(number < len(buffers) for number, _, _ in step.bindings)
                group = self._group(step, layout, parameters, buffers) if fixed else None
                steps.append(_Loaded(step, pipeline, layout, group))
        return _Program(steps, parameters, buffers)

    def run(self, program: _Program, tensors: Sequence[Any], only: int | None = None) -> None:
        self._play(program, program.steps if only is None else [program.steps[only]], tensors)

    def run_staged(self, program: _Program, buffers: Sequence[Any], staging: Staging) -> None:
        before, after = (
            [(buffers[source], 0, buffers[target], 0, ceil_div(size, 4) * 4) for source, target, size in copies]
            for copies in (staging.before, staging.after)
        )
        self._play(program, program.steps, [buffers[place] for place in staging.bound], before, after)

    @eager
    async def finished(self) -> None:
        with self._using_queue():
            self._flush()

    def free(self, handle: Any) -> None:
        """Dropping the reference does it, at the next flush."""
        self._pending_bytes += 0 if isinstance(handle, _Program) else handle.size

    def idle_bytes(self) -> int:
        return sum(staging.size for staging in self._staging)

    def purge(self) -> None:
        with suppress(InvalidStateError), self._using_queue():
            self._staging = []
            self._flush()

    def lend(self, buffer: Any, give_back: Callable[[], None]) -> Any:
        buffer.destroy = give_back
        return buffer

    def _play(
        self,
        program: _Program,
        chosen: list[_Loaded],
        tensors: Sequence[Any],
        before: Sequence[Any] = (),
        after: Sequence[Any] = (),
    ) -> None:
        buffers, submits = [*program.buffers, *tensors], _submits(chosen)
        with self._using_queue() as queue:
            for steps in submits:
                encoder = self._device.create_command_encoder()
                for copy in before if steps is submits[0] else ():
                    encoder.copy_buffer_to_buffer(*copy)
                commands = encoder.begin_compute_pass()
                for step, pipeline, layout, group in steps:
                    commands.set_pipeline(pipeline)
                    commands.set_bind_group(0, group or self._group(step, layout, program.parameters, buffers))
                    commands.dispatch_workgroups(*step.grid)
                commands.end()
                for copy in after if steps is submits[-1] else ():
                    encoder.copy_buffer_to_buffer(*copy)
                queue.submit([encoder.finish()])

    @contextmanager
    def _using_queue(self) -> Iterator[Any]:
        with self._lock, self._as_loss():
            self.poll()
            if self.loss:
                raise InvalidStateError(f"the context is lost: {self.loss}")
            yield self._device.queue

    @contextmanager
    def _as_loss(self) -> Iterator[None]:
        try:
            yield
        except (self._error, RuntimeError) as error:
            self.lose(f"the device failed: {error}")
            raise InvalidStateError(f"the context is lost: {self.loss}") from error

    def _buffer(self, size: int, usage: str, data: Bytes | None = None) -> Any:
        with self._using_queue():
            self._make_room(0)
            try:
                buffer = self._device.create_buffer(size=ceil_div(size, 4) * 4, usage=usage)
            except self._error as error:
                if "lost" in str(error):
                    raise
                raise MemoryError from None
            if data is not None:
                self.write(buffer, data)
        return buffer

    def _idle_staging(self, size: int) -> Any:
        staging = next((staging for staging in self._staging if staging.size == size), None)
        self._staging = [other for other in self._staging if other is not staging]
        return staging

    def _make_room(self, size: int) -> None:
        if self._pending_bytes + size > _PENDING_BYTES:
            self._flush()
        self._pending_bytes += size

    def _flush(self) -> None:
        self._pending_bytes = 0
        self._device.queue.submit([])
        self._device.queue.on_submitted_work_done_sync()

    def _pipelines_for(self, routine: Routine[Shader]) -> list[tuple[Any, Any]]:
        """Return each shader's pipeline and layout. wgpu compiles without the GIL, so new ones are made in parallel."""
        cached = dict(self._pipelines)  # A build that fails leaves the cache as it was.
        users = {routine.kernels[step.kernel]: step for step in reversed(routine.steps)}
        missing = {shader: users[shader] for shader in routine.kernels if shader not in cached}
        if len(missing) > 1:
            with ThreadPool(min(len(missing), os.cpu_count() or 1)) as pool:
                cached.update(zip(missing, pool.starmap(self._compile, missing.items(), 1), strict=True))
        for shader in routine.kernels:  # the most recently used go last
            cached[shader] = cached.pop(shader, None) or self._compile(shader, users[shader])
        self._pipelines = dict(list(cached.items())[-_CACHED_PIPELINES:])
        return [cached[shader] for shader in routine.kernels]

    def _compile(self, shader: Shader, step: Step) -> tuple[Any, Any]:
        device = self._device
        entries = [
            {"binding": index, "visibility": _COMPUTE, "buffer": {"type": kind}}
            for index, kind in enumerate(shader.bindings)
        ]
        try:
            layout = device.create_bind_group_layout(entries=entries)
            stage = {"module": device.create_shader_module(code=shader.code), "entry_point": "main"}
            whole = device.create_pipeline_layout(bind_group_layouts=[layout])
            return device.create_compute_pipeline(layout=whole, compute=stage), layout
        except self._error as error:
            raise OperationError(f"the shader of {', '.join(step.operators)} did not compile: {error}") from None

    def _group(self, step: Step, layout: Any, parameters: Any, buffers: Sequence[Any]) -> Any:
        bound = [(parameters, *step.parameters), *((buffers[number], *span) for number, *span in step.bindings)]
        entries = [
            {"binding": index, "resource": {"buffer": buffer, "offset": offset, "size": size}}
            for index, (buffer, offset, size) in enumerate(bound)
        ]
        return self._device.create_bind_group(layout=layout, entries=entries)
