"""Time one of our paths beside its peers, taking turns, so that all meet the same noise."""

import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from statistics import median
from typing import NamedTuple

from .contender import OURS, SLOW_MS, Contender, Isolated, isolated
from .figures import Quantity, Samples, Section
from .subjects import Subject, expected

Maker = Callable[[Subject], Contender]

_TURN_MS = 150  # A turn repeats a quick run for this long, and counts as one sample: the median.
_PAUSE_S = 0.15  # Idle thread pools spin for a while, which would slow down the next side's turn.


class Comparison(NamedTuple):
    name: str
    ours: Mapping[str, Maker]  # Each way to run webnn-py gets its own rows, against the same runs of the peers.
    peers: Mapping[str, Maker]
    quantities: Sequence[Quantity]

    def run(self, subjects: Sequence[Subject], rounds: int) -> Section:
        section = Section(self.name, {}, [], [], [])
        for subject in subjects:
            print(f"{self.name}: {subject.name}", file=sys.stderr)
            samples = self._sample(subject, rounds, section)
            peers = {name: samples.pop(name) for name in self.peers if name in samples}
            for name, ours in samples.items():
                label = subject.name if name == OURS else f"{subject.name}, {name}"
                section.figures.extend(each.figure(label, ours, peers) for each in self.quantities if each.name in ours)
        return section

    def _sample(self, subject: Subject, rounds: int, section: Section) -> dict[str, Samples]:
        """Return the samples of each side that ran well, and tell `section` about the others."""
        sides: dict[str, _Side] = {}

        @contextmanager
        def dropped_on_error(name: str) -> Iterator[None]:
            try:
                yield
            except Exception as error:  # Whatever went wrong, the other sides can still be measured.
                sides.pop(name, None)
                (section.notes if name in self.peers else section.failures).append(f"{subject.name}, {name}: {error}")

        peers = {name: make for name, make in self.peers.items() if subject.suits(name)}
        with ExitStack() as processes:
            for name, make in {**self.ours, **peers}.items():
                if name in self.peers and not sides:
                    return {}
                with dropped_on_error(name):
                    expected(subject)  # Also writes the ONNX file, so that no side's process does.
                    sides[name] = _Side(subject, processes.enter_context(isolated(partial(make, subject))))
                    section.contenders[name] = sides[name].description
            for _ in range(rounds):
                for name, side in list(sides.items()):
                    if not (name in self.peers and side.slow):
                        with dropped_on_error(name):
                            side.take_turn()
            for name, side in list(sides.items()):
                with dropped_on_error(name):
                    side.finish()
        return {name: side.samples for name, side in sides.items()}


class _Side:
    """One contender, from its build and first run on."""

    def __init__(self, subject: Subject, contender: Isolated) -> None:
        self._subject, self._contender = subject, contender
        build, first = contender.call("build"), contender.call("run")
        subject.check(contender.call("outputs"))
        self.description: str = contender.call("describe")
        self.samples: Samples = {"steady": [], "build": [build], "first run": [first]}

    @property
    def slow(self) -> bool:
        return min(self.samples["steady"], default=0) > SLOW_MS

    def take_turn(self) -> None:
        time.sleep(_PAUSE_S)
        self.samples["steady"].append(median(self._contender.time(_TURN_MS)))

    def finish(self) -> None:
        if (growth := self._contender.memory.growth()) is not None:
            self.samples["peak memory"] = [growth]
        self.samples |= self._contender.call("observe")
        self._subject.check(self._contender.call("outputs"))
