"""What `page.py` does in Pyodide, for CPython."""

from collections.abc import Callable
from hashlib import sha256
from typing import TypeVar

from ..promise import eager
from .data import Bytes

T = TypeVar("T")


@eager
async def fingerprint(data: Bytes) -> tuple[str | None, Bytes]:
    assert isinstance(data, memoryview)
    return sha256(data).hexdigest(), data


@eager
async def in_turns(work: Callable[[], T]) -> T:
    return work()
