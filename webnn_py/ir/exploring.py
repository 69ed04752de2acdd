"""Running code on open sizes with no sizes at hand: once for each way that its questions could be answered."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from ..errors import NotSupportedError
from .expressions import Expression
from .sizes import Assumptions

T = TypeVar("T")

_SAMPLES = (24, 840, 1)  # for a size that has to be an int: far apart, and with many divisors
_ENOUGH_PATHS = 32  # once one of them has survived
_MOST_PATHS = 512


class Path(Assumptions):
    """One series of answers. It begins with those that are `forced`, and goes on as if all sizes were the same."""

    def __init__(self, forced: Sequence[int], samples: Sequence[int]) -> None:
        super().__init__({})
        self._forced, self._samples = forced, samples
        self.choices: list[tuple[int, int]] = []  # each one, and how many there were to choose from
        self.guesses: list[int] = []  # the ints that were given for sizes

    def pick(self, options: Sequence[T]) -> T:
        place = len(self.choices)
        choice = self._forced[place] if place < len(self._forced) else 0
        self.choices.append((choice, len(options)))
        return options[choice]

    def choose(self, expression: Expression, test: Callable[[int], bool]) -> bool:
        try:
            usual = test(expression.evaluate(defaultdict(lambda: _SAMPLES[0])))
        except ZeroDivisionError:
            usual = False
        return self.pick([usual, not usual])

    def choose_value(self, expression: Expression) -> int:
        low, high = self.range_of(expression)
        self.guesses.append(self.pick(list(dict.fromkeys(int(min(max(x, low), high)) for x in self._samples))))
        return self.guesses[-1]

    def others(self) -> list[list[int]]:
        """List the starts of the paths that part from this one after its forced answers."""
        taken = [choice for choice, _ in self.choices]
        free = list(enumerate(self.choices))[len(self._forced) :]
        return [[*taken[:place], other] for place, (_, count) in free for other in range(1, count)]


def explore(work: Callable[[Path], T], likely: Iterable[int]) -> list[tuple[Path, T]]:
    """Return the paths on which the work succeeds, with its results. If there is none, raise its first error.

    `likely` are further ints to try for a size, in case the usual ones do not suit the work.
    """
    survivors, errors = _search(work, _SAMPLES)
    if not survivors and any(path.guesses for path, _ in errors):
        survivors, _ = _search(work, [*likely, *range(1, 9)])
    if not survivors:
        raise errors[0][1]
    return survivors


def agreed(sizes: Sequence[tuple[Path, Expression]], hints: Iterable[Expression]) -> Expression | None:
    """Find one expression for a size that each path has spelled in its own way: a number, if it can be."""
    guesses = {tuple(path.guesses) for path, _ in sizes}
    if len(guesses) == 1 and any(guesses):
        return None  # What follows from a single guess looks fixed, and may not be.
    first_path, first = sizes[0]
    low, high = first_path.range_of(first)
    numbers = [Expression.of(int(low))] if low == high else []
    for candidate in dict.fromkeys([*numbers, *(size for _, size in sizes), *hints]):
        if all(size == candidate or path.range_of(size - candidate) == (0, 0) for path, size in sizes):
            return candidate
    return None


def _search(
    work: Callable[[Path], T], samples: Sequence[int]
) -> tuple[list[tuple[Path, T]], list[tuple[Path, Exception]]]:
    """Breadth first, so that each question is seen both ways. After a failure, the last answer is the first suspect."""
    survivors: list[tuple[Path, T]] = []
    errors: list[tuple[Path, Exception]] = []
    waiting: deque[list[int]] = deque([[]])
    while waiting and len(survivors) + len(errors) < (_ENOUGH_PATHS if len(survivors) > 1 else _MOST_PATHS):
        path = Path(waiting.popleft(), samples)
        try:
            survivors.append((path, work(path)))
        except (TypeError, ValueError, ArithmeticError, NotSupportedError) as error:
            errors.append((path, error.with_traceback(None)))
            waiting.extendleft(path.others())
        else:
            waiting.extend(path.others())
    return survivors, errors
