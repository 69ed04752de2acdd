"""A tensor's bytes, in Python or in a page."""

from typing import Any


class PageBytes:
    """A JavaScript Uint8Array, whose bytes stay outside Python's heap.

    `view` is the type that the page passed. An `own` array is a copy that nothing else refers to.
    """

    def __init__(self, array: Any, view: str = "", own: bool = False) -> None:
        self.array, self.view, self.own = array, view, own

    def __len__(self) -> int:
        return int(self.array.byteLength)

    def __bytes__(self) -> bytes:
        return bytes(self.array.to_bytes())

    def owned(self) -> "PageBytes":
        return self if self.own else PageBytes(self.array.slice(), self.view, own=True)


Bytes = memoryview | PageBytes


def copied(data: Bytes) -> Bytes:
    """Return the bytes as they are now, whatever their owner does next."""
    return data.owned() if isinstance(data, PageBytes) else memoryview(bytes(data))
