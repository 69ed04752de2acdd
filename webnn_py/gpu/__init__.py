"""Run a Plan on WebGPU: through wgpu-py natively, and through the page's own in Pyodide."""

import sys
from typing import Any

from ..promise import Promise, eager
from .driver import Driver

if sys.platform == "emscripten":
    from . import browser as _binding
else:
    from . import native as _binding

__all__ = ["Driver", "adopt", "shared"]

_drivers: dict[str, Driver] = {}
_requests: dict[tuple[str, bool], Promise[Driver | str]] = {}


def adopt(device: Any) -> Promise[Driver]:
    """Drive the application's own device."""
    return _binding.adopt(device)


def shared(power_preference: str, software: bool) -> Promise[Driver | str]:
    """Find the device that contexts with this preference share, or say why there is none."""
    key = power_preference, software
    if key not in _requests or _requests[key].done():
        _requests[key] = _find(power_preference, software)
    return _requests[key]


@eager
async def _find(power_preference: str, software: bool) -> Driver | str:
    driver = _drivers.get(power_preference)
    if driver is None or driver.loss:
        adapter = await _binding.request_adapter(power_preference)
        if isinstance(adapter, str):
            return adapter
        if adapter.software and not software:
            return _slow(adapter.name)
        driver = _drivers[power_preference] = await adapter.open()
    return _slow(driver.adapter) if driver.software and not software else driver


def _slow(adapter: str) -> str:
    return f"the only WebGPU adapter, {adapter}, is a software one and slower than NumPy"
