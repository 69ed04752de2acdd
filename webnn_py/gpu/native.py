"""The driver for wgpu-py.

wgpu-py aborts the process when it is handed a destroyed object, so nothing here destroys one: a buffer is freed
when its last reference goes. It also has no `device.lost`, so any failure of the queue counts as a loss.
"""

import os
import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from threading import RLock
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from ..backend import Bytes
from ..errors import InvalidStateError, OperationError
from ..promise import Promise, eager
from ..wgsl.plan import Plan, Shader, Step
from .driver import WANTED_LIMITS, Adapter, Driver

_UPLOAD_CHUNK = 2**25  # wgpu stages each write whole, and loses the device if that fails
_CACHED_PIPELINES = 256
_COMPUTE = 0x4  # GPUShaderStage

_drivers: WeakValueDictionary[int, "NativeDriver"] = WeakValueDictionary()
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

    def open_device() -> Promise[Driver]:
        limits = {_kebab(name): adapter.limits[_kebab(name)] for name in WANTED_LIMITS}
        return adopt(adapter.request_device_sync(required_limits=limits))

    return Adapter(*_describe(adapter.info), open_device)


@eager
async def adopt(device: Any) -> Driver:
    if not isinstance(device, _import_wgpu().GPUDevice):
        raise TypeError(f"gpu_device must be a wgpu.GPUDevice, not {type(device).__name__}")
    return _drivers.get(id(device)) or _drivers.setdefault(id(device), NativeDriver(device))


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


class NativeDriver(Driver):
    def __init__(self, device: Any) -> None:
        limits = {name: device.limits[_kebab(name)] for name in WANTED_LIMITS}
        super().__init__(*_describe(device.adapter.info), limits)
        self._device, self._error = device, _import_wgpu().GPUError
        self._pipelines: dict[Shader, tuple[Any, Any]] = {}
        self._lock = RLock()
        self._waiter = ThreadPoolExecutor(1, "webnn-read")

    def poll(self) -> None:
        _refuse_after_fork()
        # The application may have destroyed its device. wgpu-py shows it only by dropping this thread.
        if getattr(self._device, "_poller", True) is None and not self.loss:
            self.lose("the GPUDevice was destroyed")

    def drives(self, device: Any) -> bool:
        return device is self._device

    def create(self, size: int, usage: int, data: Bytes | None) -> tuple[Any, Promise[None]]:
        created: Promise[None] = Promise()
        with self._using_queue():
            try:
                buffer = self._device.create_buffer(size=size, usage=usage)
            except self._error as error:
                if "lost" in str(error):
                    raise
                created.reject(MemoryError())
                return None, created
            if data is not None:
                self.write(buffer, data)
        created.resolve(None)
        return buffer, created

    def write(self, buffer: Any, data: Bytes) -> None:
        assert isinstance(data, memoryview)
        with self._using_queue() as queue:
            for start in range(0, len(data), _UPLOAD_CHUNK):
                if start:
                    queue.submit([])
                    queue.on_submitted_work_done_sync()
                chunk = data[start : start + _UPLOAD_CHUNK]
                queue.write_buffer(buffer, start, bytes(chunk) + bytes(-len(chunk) % 4) if len(chunk) % 4 else chunk)

    def read(self, buffer: Any, staging: Any, size: int) -> Promise[Bytes]:
        with self._using_queue() as queue:
            encoder = self._device.create_command_encoder()
            encoder.copy_buffer_to_buffer(buffer, 0, staging, 0, staging.size)
            queue.submit([encoder.finish()])
            mapped = staging.map_async("READ_NOSYNC")

        def collect() -> Bytes:
            with self._as_loss():
                mapped.sync_wait()
            with self._using_queue():
                data: memoryview = staging.read_mapped()
                staging.unmap()
            return data[:size]

        return Promise[Bytes]().follow(self._waiter.submit(collect))

    @eager
    async def load(self, plan: Plan, buffers: Sequence[Any]) -> Any:
        program = []
        with self._using_queue():
            pipelines = self._pipelines_for(plan)
            for step in plan.steps:
                pipeline, layout = pipelines[step.shader]
                fixed = all(slot < len(buffers) for slot, _, _ in step.bindings)
                program.append(_Loaded(step, pipeline, layout, self._group(step, layout, buffers) if fixed else None))
        return program, buffers

    def run(self, program: Any, buffers: Sequence[Any], only: int | None) -> None:
        steps, fixed = program
        slots = [*fixed, *buffers]
        with self._using_queue() as queue:
            encoder = self._device.create_command_encoder()
            commands = encoder.begin_compute_pass()
            for step, pipeline, layout, group in steps if only is None else [steps[only]]:
                commands.set_pipeline(pipeline)
                commands.set_bind_group(0, group or self._group(step, layout, slots))
                commands.dispatch_workgroups(*step.workgroups)
            commands.end()
            queue.submit([encoder.finish()])

    @eager
    async def finished(self) -> None:
        with self._using_queue() as queue:
            queue.on_submitted_work_done_sync()

    def free(self, handle: Any) -> None:
        """Dropping the reference does it."""

    def lend(self, buffer: Any, give_back: Callable[[], None]) -> Any:
        buffer.destroy = give_back
        return buffer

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

    def _pipelines_for(self, plan: Plan) -> list[tuple[Any, Any]]:
        """Return each shader's pipeline and layout. wgpu compiles without the GIL, so new ones are made in parallel."""
        cached = dict(self._pipelines)  # A build that fails leaves the cache as it was.
        users = {plan.shaders[step.shader]: step for step in reversed(plan.steps)}
        missing = [shader for shader in plan.shaders if shader not in cached]
        with ThreadPoolExecutor(os.cpu_count(), "webnn-compile") as pool:
            cached.update(zip(missing, pool.map(self._compile, missing, [users[s] for s in missing]), strict=True))
        for shader in plan.shaders:
            cached[shader] = cached.pop(shader)  # the most recently used go last
        self._pipelines = dict(list(cached.items())[-_CACHED_PIPELINES:])
        return [cached[shader] for shader in plan.shaders]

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

    def _group(self, step: Step, layout: Any, slots: Sequence[Any]) -> Any:
        entries = [
            {"binding": index, "resource": {"buffer": slots[slot], "offset": offset, "size": size}}
            for index, (slot, offset, size) in enumerate(step.bindings)
        ]
        return self._device.create_bind_group(layout=layout, entries=entries)
