"""The driver for Pyodide. Each call crosses to driver.js once, whatever the size of the graph."""

import json
from collections.abc import Callable, Sequence
from typing import Any
from weakref import WeakSet, ref

from pyodide.ffi import create_once_callable, to_js

from .. import shipped
from ..backend import Bytes, PageBytes
from ..errors import InvalidStateError, NotSupportedError, OperationError
from ..page import from_js, js_bytes
from ..promise import Promise, eager
from ..wgsl.plan import Plan
from .driver import WANTED_LIMITS, Adapter, Driver

_module: Any = None
_drivers: WeakSet["BrowserDriver"] = WeakSet()


def use_module(module: Any) -> None:
    """Take driver.js from the shim, which spares a page the script evaluation below."""
    global _module
    _module = module


async def _javascript() -> Any:
    if _module is None:
        from pyodide.code import run_js

        source = shipped.read("gpu/driver.js").decode()
        load = run_js("(source) => import('data:text/javascript,' + encodeURIComponent(source))")
        use_module(await from_js(load(source)))
    return _module


@eager
async def request_adapter(power_preference: str) -> Adapter | str:
    module = await _javascript()
    adapter = await from_js(module.requestAdapter(None if power_preference == "default" else power_preference))
    if isinstance(adapter, str):
        return adapter

    @eager
    async def open_device() -> Driver:
        device = await from_js(adapter.open(*WANTED_LIMITS))
        if isinstance(device, str):
            raise NotSupportedError(f"the adapter {adapter.name} gave no device: {device}")
        return await adopt(device)

    return Adapter(adapter.name, adapter.software, open_device)


@eager
async def adopt(device: Any) -> Driver:
    if not hasattr(device, "createComputePipeline"):
        raise TypeError(f"gpu_device must be a GPUDevice, not {type(device).__name__}")
    module = await _javascript()
    known = (driver for driver in _drivers if driver.drives(device) and not driver.loss)
    return next(known, None) or BrowserDriver(module.Driver.new(device))


class BrowserDriver(Driver):
    def __init__(self, js: Any) -> None:
        limits = {name: getattr(js.device.limits, name) for name in WANTED_LIMITS}
        super().__init__(js.adapter.name, js.adapter.software, limits)
        self._js, weak = js, ref(self)
        _drivers.add(self)

        def lose(message: str) -> None:
            if driver := weak():
                driver.lose(message)

        js.failed.then(lose)

    def drives(self, device: Any) -> bool:
        return bool(self._js.device == device)

    def create(self, size: int, usage: int, data: Bytes | None) -> tuple[Any, Promise[None]]:
        buffer, error = self._js.create(size, usage, js_bytes(data))
        return buffer, _allocated(error)

    def write(self, buffer: Any, data: Bytes) -> None:
        self._js.write(buffer, js_bytes(data))

    @eager
    async def read(self, buffer: Any, staging: Any, size: int) -> Bytes:
        result = await from_js(self._js.read(buffer, staging, size))
        if result is None:
            raise MemoryError
        if isinstance(result, str):
            raise InvalidStateError(f"the tensor could not be read: {result}")
        return PageBytes(result)

    @eager
    async def load(self, plan: Plan, buffers: Sequence[Any]) -> Any:
        lists = {
            "shaders": [shader._asdict() for shader in plan.shaders],
            "steps": [s._asdict() for s in plan.steps],
        }
        program = await from_js(self._js.load(json.dumps(lists), to_js(list(buffers))))
        if isinstance(program, str):
            raise OperationError(program)
        return program

    def run(self, program: Any, buffers: Sequence[Any], only: int | None) -> None:
        self._js.run(program, only, to_js(list(buffers)))

    def finished(self) -> Promise[None]:
        return from_js(self._js.finished())

    def free(self, handle: Any) -> None:
        self._js.free(handle)

    def lend(self, buffer: Any, give_back: Callable[[], None]) -> Any:
        return self._js.lend(buffer, create_once_callable(give_back))


@eager
async def _allocated(error: Any) -> None:
    if await from_js(error):
        raise MemoryError
