"""Keep Python's cycle collector out of the passes over a whole graph.

A pass makes many objects that all stay alive, which the collector would only scan again and again: that is a fifth
of the time to build 10,000 operators.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def uncollected() -> Iterator[None]:
    """Pause the collector, unless it is paused already. Also a decorator, for functions that do not wait."""
    running = gc.isenabled()
    if running:
        gc.disable()
    try:
        yield
    finally:
        if running:
            gc.enable()
