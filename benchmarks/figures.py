"""What every benchmark produces."""

from collections.abc import Collection, Mapping
from statistics import median
from typing import Literal, NamedTuple

Unit = Literal["ms", "KB", "MB", "count"]
Samples = dict[str, list[float]]  # of one contender, by quantity


class Figure(NamedTuple):
    """One quantity, sampled for us and for each peer that ran. Less is better."""

    subject: str
    quantity: str
    unit: Unit
    ours: list[float]
    peers: dict[str, list[float]]

    @property
    def best_peer(self) -> str | None:
        return min(self.peers, key=lambda name: median(self.peers[name]), default=None)

    @property
    def ratio(self) -> float | None:
        """Ours over the best peer's."""
        best = min(map(median, self.peers.values()), default=0)
        return median(self.ours) / best if best > 0 else None


class Quantity(NamedTuple):
    """Something that a benchmark reports."""

    name: str
    unit: Unit = "ms"
    against: Collection[str] | None = None  # the peers that count, if not all
    suffix: str = ""  # in the report, to tell two comparisons of one quantity apart

    def figure(self, subject: str, ours: Samples, peers: Mapping[str, Samples]) -> Figure:
        counted = [peer for peer in peers if self.against is None or peer in self.against]
        theirs = {peer: peers[peer][self.name] for peer in counted if self.name in peers[peer]}
        return Figure(subject, self.name + self.suffix, self.unit, ours[self.name], theirs)


class Section(NamedTuple):
    """One table of the report."""

    name: str
    contenders: dict[str, str]  # what ran under each name, with its adapter and versions
    figures: list[Figure]
    failures: list[str]  # our runs that failed, or whose outputs were wrong
    notes: list[str]  # what else is left out, such as a peer that cannot run a model


def spread(samples: list[float]) -> float:
    """Return half the range of the samples, as a fraction of their median."""
    return (max(samples) - min(samples)) / 2 / median(samples) if median(samples) else 0
