"""What every benchmark produces."""

from statistics import median
from typing import Literal, NamedTuple

Unit = Literal["ms", "MB"]


class Figure(NamedTuple):
    """One quantity, sampled for us and for the peer. `peer` is empty if no peer ran."""

    subject: str
    quantity: str
    unit: Unit
    ours: list[float]
    peer: list[float]
    target: float | None = None  # the highest ratio that we accept
    limit: float | None = None  # the highest sample that we accept, in `unit`

    @property
    def ratio(self) -> float | None:
        return median(self.ours) / median(self.peer) if self.peer and median(self.peer) > 0 else None

    @property
    def met(self) -> bool | None:
        """Whether the target or the limit holds, or None if there is nothing to judge."""
        if self.limit is not None:
            return max(self.ours) <= self.limit
        return None if self.target is None or self.ratio is None else self.ratio <= self.target


class Section(NamedTuple):
    """One table of the report."""

    name: str
    ours: str  # what ran, with its adapter and versions
    peer: str
    figures: list[Figure]
    failures: list[str]  # subjects that have no figures, because a run failed or its outputs were wrong


def spread(samples: list[float]) -> float:
    """Return half the range of the samples, as a fraction of their median."""
    return (max(samples) - min(samples)) / 2 / median(samples) if median(samples) else 0
