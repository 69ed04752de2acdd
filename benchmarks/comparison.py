"""Time one of our paths beside its peer, taking turns, so that both meet the same noise."""

import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from statistics import median
from typing import NamedTuple

from .contender import Contender, Isolated, isolated
from .figures import Figure, Section, Unit
from .subjects import Subject, check, expected

Maker = Callable[[Subject], Contender]

_TURN_MS = 150  # A turn repeats a quick run for this long, and counts as one sample: the median.
_PAUSE_S = 0.15  # Idle thread pools spin for a while, which would slow down the other side's turn.


class Comparison(NamedTuple):
    name: str
    ours: Maker
    peer: Maker | None
    targets: Mapping[tuple[str, str], float]  # by subject and quantity

    def run(self, subjects: Sequence[Subject], rounds: int) -> Section:
        section = Section(self.name, "", "", [], [])
        for subject in subjects:
            print(f"{self.name}: {subject.name}", file=sys.stderr)
            try:
                ours, peer = self._sample(subject, rounds)
            except Exception as error:  # Whatever went wrong, the other subjects can still be measured.
                section.failures.append(f"{subject.name}: {error}")
                continue
            if peer.failure:
                section.failures.append(f"{subject.name}, the peer: {peer.failure}")
            section = section._replace(ours=ours.description, peer=peer.description or section.peer)
            for quantity, samples in ours.samples.items():
                target = self.targets.get((subject.name, quantity))
                if target or quantity != "build + first run":
                    unit: Unit = "MB" if quantity == "peak memory" else "ms"
                    theirs = peer.samples.get(quantity, [])
                    section.figures.append(Figure(subject.name, quantity, unit, samples, theirs, target))
        return section

    def _sample(self, subject: Subject, rounds: int) -> tuple["_Side", "_Side"]:
        expected(subject)  # Also writes the ONNX file, so that neither side's process does.
        ours, peer = _Side(subject), _Side(subject)
        with ExitStack() as processes:
            ours.start(processes.enter_context(isolated(partial(self.ours, subject))))
            sides = [ours]
            if self.peer:
                try:
                    peer.start(processes.enter_context(isolated(partial(self.peer, subject))))
                    sides.append(peer)
                except Exception as error:  # Our own figures are worth having without a ratio.
                    peer.failure = str(error)
            for _ in range(rounds):
                for side in sides:
                    side.take_turn()
            for side in sides:
                side.finish()
        return ours, peer


class _Side:
    """One contender's samples, by quantity."""

    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self.samples: dict[str, list[float]] = {}
        self.description = self.failure = ""

    def start(self, contender: Isolated) -> None:
        self._contender = contender
        build, first = contender.call("build"), contender.call("run")
        check(contender.call("outputs"), expected(self._subject))
        self.description = contender.call("describe")
        self.samples = {
            "steady": [],
            "build": [build],
            "first run": [first],
            "build + first run": [build + first],
        }

    def take_turn(self) -> None:
        time.sleep(_PAUSE_S)
        self.samples["steady"].append(median(self._contender.time(_TURN_MS)))

    def finish(self) -> None:
        if (growth := self._contender.memory.growth()) is not None:
            self.samples["peak memory"] = [growth]
        check(self._contender.call("outputs"), expected(self._subject))
