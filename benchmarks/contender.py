"""One side of a comparison, and the process of its own in which it runs.

Separate processes keep the sides' memory apart, and start each with cold shader caches.
"""

import multiprocessing
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from time import perf_counter
from typing import Any, ClassVar

from harness.models.catalog import Arrays

from .figures import Samples
from .memory import PeakMemory

OURS = "ours"  # our name among the contenders
SLOW_MS = 3000  # A run this long, as on a software adapter, evens out its own noise, and need not be repeated.

_NO_SHADER_CACHES = {"MESA_SHADER_CACHE_DISABLE": "true", "__GL_SHADER_DISK_CACHE": "0"}


class Contender(ABC):
    """Runs one model. The constructor does what is not measured, such as imports and reading weights."""

    @abstractmethod
    def build(self) -> float:
        """Go from nothing to a graph or session that can run, and return the milliseconds."""

    @abstractmethod
    def run(self) -> float:
        """Go from inputs to outputs, both in the caller's memory, and return the milliseconds."""

    @abstractmethod
    def outputs(self) -> Arrays:
        """Return what the last run computed."""

    def observe(self) -> Samples:
        """Return whatever else this kind of contender can measure, after the last round."""
        return {}

    @abstractmethod
    def describe(self) -> str:
        """Name what was built with: the runtime, its version and its adapter."""

    @abstractmethod
    def close(self) -> None:
        """Release the device, and end any process that this started."""


def stopwatch() -> Callable[[], float]:
    """Return a function that gives the milliseconds since this call."""
    start = perf_counter()
    return lambda: (perf_counter() - start) * 1000


class Isolated:
    """A contender in a new process."""

    _contender: ClassVar[Contender]  # in that process

    def __init__(self, pool: ProcessPoolExecutor, make: Callable[[], Contender]) -> None:
        self._pool = pool
        self.memory = PeakMemory(pool.submit(self._start, make).result())

    def call(self, method: str) -> Any:
        return self._pool.submit(self._call, method).result()

    def time(self, milliseconds: float) -> list[float]:
        """Run at least once, and again until this much time has passed."""
        return self._pool.submit(self._time, milliseconds).result()

    @classmethod
    def _start(cls, make: Callable[[], Contender]) -> int:
        cls._contender = make()
        return os.getpid()

    @classmethod
    def _call(cls, method: str) -> Any:
        return getattr(cls._contender, method)()

    @classmethod
    def _time(cls, milliseconds: float) -> list[float]:
        samples = [cls._contender.run()]
        while sum(samples) < milliseconds:
            samples.append(cls._contender.run())
        return samples


@contextmanager
def isolated(make: Callable[[], Contender]) -> Iterator[Isolated]:
    os.environ.update(_NO_SHADER_CACHES)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        contender = Isolated(pool, make)
        try:
            yield contender
        finally:
            contender.call("close")
