"""What Python needs to talk to JavaScript. Only for Pyodide."""

from typing import Any

from pyodide.ffi import to_js

from .backend import Bytes, PageBytes
from .promise import Promise


def from_js(thenable: Any) -> Promise[Any]:
    """Follow a JavaScript promise, or the future that Pyodide makes of one that a call returns."""
    promise: Promise[Any] = Promise()
    if hasattr(thenable, "add_done_callback"):  # its `then` would start a task, which costs far more
        return promise.follow(thenable)
    thenable.then(promise.resolve, promise.reject)
    return promise


def js_bytes(data: Bytes | None) -> Any:
    """Return a Uint8Array, which for a page's own bytes is the one that they came in."""
    return data.array if isinstance(data, PageBytes) else to_js(data)
