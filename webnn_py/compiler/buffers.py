"""Share whole buffers among intermediates whose lifetimes do not overlap."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import NamedTuple


class Lifetime(NamedTuple):
    """Bytes that are in use from one step to another, both included."""

    size: int
    first: int
    last: int


_CANDIDATES = 64  # buffers tried for each lifetime, which keeps the search linear in the graph


def assign_buffers(lifetimes: Sequence[Lifetime]) -> tuple[list[int], list[int]]:
    """Return the buffer of each lifetime, and the size of each buffer.

    The largest go first, each into the smallest buffer that is idle for its whole life, so no buffer ever grows.
    """
    sizes: list[int] = []
    busy: list[tuple[list[int], list[int]]] = []  # for each buffer, the sorted starts and ends of its tenants
    chosen = [0] * len(lifetimes)
    for index in sorted(range(len(lifetimes)), key=lambda i: (-lifetimes[i].size, lifetimes[i].first)):
        size, first, last = lifetimes[index]
        for buffer in range(len(sizes))[::-1][:_CANDIDATES]:
            starts, ends = busy[buffer]
            position = bisect_left(ends, first)
            if position == bisect_right(starts, last):
                break
        else:
            buffer, position = len(sizes), 0
            sizes.append(size)
            busy.append(([], []))
        busy[buffer][0].insert(position, first)
        busy[buffer][1].insert(position, last)
        chosen[index] = buffer
    return chosen, sizes
