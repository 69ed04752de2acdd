"""Cover the ranges of an export: trace the graph until every size has a case, and choose each case's capacities."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from math import prod

from ..compiler.open.tracing import Sizes, Trace, Tracer
from ..errors import NotSupportedError
from ..ir.expressions import Expression
from ..ir.sizes import Assumptions, Condition, expression_of
from ..ir.types import ceil_div
from ..stored.cases import Case, Signature
from .points import find_point, outside

_MOST_CASES = 64
_MOST_PLANS = 48  # for one device, unless there are more cases than that
_MOST_TIERS = 3  # of one dimension
_MOST_CAPACITIES = 9  # of one case
_STEP = 4  # from one tier to the next. Kernels skip dead work, but their grids do not shrink.
_TILE_ROWS = 24  # a multiple of the rows that kernels take at once, so that no tile reaches into the next of a batch


def cover(tracer: Tracer, signature: Signature) -> list[Case]:
    """Return cases of which any sizes within the ranges meet at least one, with those that refuse last."""
    cases: list[Case] = []
    uncovered: list[list[Condition]] = [[]]
    while uncovered:
        part = uncovered.pop()
        if (point := find_point(signature.domain, part)) is None:
            continue
        case = next((each for each in cases if all(condition.holds(point) for condition in each.conditions)), None)
        if case is None:
            if len(cases) == _MOST_CASES:
                raise _too_many(cases, signature)
            cases.append(case := _case_at(point, tracer, signature))
        uncovered += ([*part, *rest] for rest in outside(case.conditions))
    return sorted(cases, key=lambda case: case.trace is None)


def capacities_of(cases: Sequence[Case], signature: Signature) -> list[list[dict[str, int]]]:
    """For each case, list the capacities to compile for. The first that holds a run's sizes is the tightest."""
    most = min(_MOST_CAPACITIES, max(1, _MOST_PLANS // max(1, sum(case.trace is not None for case in cases))))
    return [list(_capacities(case.trace, signature, most)) if case.trace else [] for case in cases]


def largest_served(name: str, cases: Sequence[Case], signature: Signature) -> int:
    """Return the largest size of one dimension at which the graph runs."""
    served = [[*case.conditions, *_states_fit(case.trace, signature)] for case in cases if case.trace]
    low, high = signature.ranges[name]
    while low < high:
        middle = ceil_div(low + high, 2)
        reached = any(find_point({**signature.domain, name: (middle, high)}, each) is not None for each in served)
        low, high = (middle, high) if reached else (low, middle - 1)
    return low


def _case_at(point: Sizes, tracer: Tracer, signature: Signature) -> Case:
    """A size of 1 gets a graph of its own, which has other kernels. A cache is only passing through it."""
    assumptions, sizes = Assumptions(point), {}
    for name, (low, high) in signature.ranges.items():
        least_open = 1 if name in signature.held else 2
        ends = (point[name], point[name]) if point[name] < least_open else (max(low, least_open), high)
        sizes[name] = assumptions.size(name, *ends)
    try:
        traced = tracer(sizes, assumptions)
    except (TypeError, ValueError, NotSupportedError) as error:
        return Case(assumptions.conditions, None, error)
    return Case(assumptions.conditions, traced, None)


def _too_many(cases: Sequence[Case], signature: Signature) -> NotSupportedError:
    """Blame the dimension about whose sizes the cases differ most."""
    distinct = {condition for case in cases for condition in case.conditions}
    ((name, _),) = Counter(sorted(name for each in distinct for name in each.expression.names)).most_common(1)
    low, high = signature.domain[name]
    return NotSupportedError(
        f"the graph changes with the size of {name!r}, so its range of {low}..{high} would take over {_MOST_CASES} "
        "graphs: give it one size, or a narrower range"
    )


def _capacities(traced: Trace, signature: Signature, most: int) -> Iterator[dict[str, int]]:
    """A state's dimensions take all of their room, and one that follows from others has no tiers of its own."""
    assumptions, tiers = traced.graph.assumptions, {}
    for name in signature.ranges:
        size = Expression.named(name)
        low, high = map(int, assumptions.range_of(size))
        if name not in signature.held and assumptions.resolved(size) == size:
            lower = (_in_whole_tiles(ceil_div(high, _STEP**power)) for power in range(1, _MOST_TIERS))
            tiers[name] = [high, *(tier for tier in lower if tier >= max(_STEP, 2 * low))]
    while prod(map(len, tiers.values())) > most:
        max(tiers.values(), key=len).pop()

    conditions = [*assumptions.conditions, *_states_fit(traced, signature)]
    for chosen in product(*(sizes[::-1] for sizes in tiers.values())):
        capacities = dict(zip(tiers, chosen, strict=True))
        if find_point(signature.domain, [*conditions, *_no_lower_tier(capacities, tiers)]) is not None:
            yield capacities


def _in_whole_tiles(size: int) -> int:
    return ceil_div(size, _TILE_ROWS) * _TILE_ROWS if size > _TILE_ROWS else size


def _no_lower_tier(capacities: Sizes, tiers: Mapping[str, Sequence[int]]) -> Iterator[Condition]:
    for name, capacity in capacities.items():
        below = max((tier for tier in tiers[name] if tier < capacity), default=-1)
        yield Condition(Expression.named(name), below + 1, capacity)


def _states_fit(traced: Trace, signature: Signature) -> Iterator[Condition]:
    for name, state in signature.states.items():
        if state.output in traced.graph.outputs:
            for size, room in zip(traced.graph.outputs[state.output].shape, signature.rooms[name], strict=True):
                yield Condition(expression_of(size), high=room)
