"""What Python needs to talk to JavaScript. Only for Pyodide."""

import asyncio
from typing import Any

from pyodide.ffi import to_js

from .backend import Bytes, PageBytes
from .promise import Promise


def from_js(promise: "asyncio.Future[Any]") -> Promise[Any]:
    """Follow a JavaScript promise, which Pyodide presents as an asyncio future."""
    return Promise[Any]().follow(promise)


def js_bytes(data: Bytes | None) -> Any:
    """Return a Uint8Array, which for a page's own bytes is the one that they came in."""
    return data.array if isinstance(data, PageBytes) else to_js(data)
