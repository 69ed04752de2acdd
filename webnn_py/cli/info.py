"""Say which backend and adapter each kind of context gets on this machine, and why."""

import platform
import warnings
from importlib.metadata import version
from typing import Any

import webnn_py

_REQUESTS: list[dict[str, Any]] = [
    {},
    {"device_type": "gpu", "power_preference": "high-performance"},
    {"device_type": "gpu", "power_preference": "low-power"},
    {"device_type": "cpu"},
]


def info() -> None:
    """Print the versions, then the outcome of each request."""
    packages = ", ".join(f"{name} {version(name)}" for name in ("webnn-py", "numpy", "wgpu"))
    print(f"{packages}, Python {platform.python_version()}")
    for request in _REQUESTS:
        with warnings.catch_warnings(action="ignore"):  # The warning of a fallback repeats the reason.
            context = webnn_py.ml.create_context(**request)
        arguments = ", ".join(f'{name}="{value}"' for name, value in request.items())
        print(f"\ncreate_context({arguments})")
        for name, value in context.backend_info._asdict().items():
            print(f"  {name:8} {value or 'none'}")
        context.destroy()
