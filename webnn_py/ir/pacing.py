"""Be a good guest during the long passes over a whole graph."""

import gc
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from time import perf_counter
from typing import TypeVar

T = TypeVar("T")

_TURN = 0.01  # seconds of work between two pauses
_STRIDE = 16  # items between two looks at the clock

_pause: Callable[[], None] | None = None
_deadline = 0.0


def pause_with(pause: Callable[[], None]) -> None:
    """Have the passes call `pause` now and then. That is how a page gets its thread back."""
    global _pause
    _pause = pause


def breathe() -> None:
    """Pause, if it is time to."""
    global _deadline
    if _pause and perf_counter() > _deadline:
        _pause()
        _deadline = perf_counter() + _TURN


def sweep() -> None:
    """Collect a pass's garbage so far, where to collect it all at the end would hold up a page."""
    if _pause:
        gc.collect(0)


def paced(items: Iterable[T]) -> Iterable[T]:
    """Go through many items, and breathe on the way."""

    def breathing() -> Iterator[T]:
        for count, item in enumerate(items, 1):
            yield item
            if count % _STRIDE == 0:
                breathe()

    return breathing() if _pause else items


@contextmanager
def uncollected() -> Iterator[None]:
    """Pause the cycle collector, unless it is paused already.

    A pass makes many objects that all stay alive, which the collector would only scan again and again.
    """
    running = gc.isenabled()
    if running:
        gc.disable()
    try:
        yield
    finally:
        if running:
            gc.enable()
