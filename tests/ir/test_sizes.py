"""A random program gives the same on open sizes as on ints, at all sizes that meet the conditions that it set."""

import operator
from itertools import product
from random import Random

import pytest

from webnn_py.ir.sizes import Assumptions, expression_of, most, surely_equal
from webnn_py.ir.types import ceil_div

NAMES, RANGE = "abc", range(7)
EVERY = [dict(zip(NAMES, sizes, strict=True)) for sizes in product(RANGE, repeat=len(NAMES))]
ARITHMETIC = [operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod, ceil_div] * 2 + [min, max]
QUESTIONS = [operator.eq, operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]
RARE = [lambda a, _: abs(a), lambda a, _: bool(a), lambda a, _: int(a), lambda a, b: a < int(b) / 2]


def program(seed):
    """Each step is a function, and the places of its operands among the names, some numbers, and earlier results."""
    random = Random(seed)
    numbers = [random.choice([-3, -1, 0, 1, 2, 2, 3, 4, 6]) for _ in range(3)]
    functions = [random.choice(random.choices([ARITHMETIC, QUESTIONS, RARE], [20, 5, 1])[0]) for _ in range(12)]
    return numbers, [(function, *random.choices(range(6 + i), k=2)) for i, function in enumerate(functions)]


def results(sizes, numbers, steps):
    values = [*sizes.values(), *numbers]
    for function, a, b in steps:
        try:
            values.append(function(values[a], values[b]) + 0)
        except ZeroDivisionError:
            values.append(99)
    return values


def test_every_answer_and_range_holds_wherever_the_conditions_do(seed, examples):
    others = 0
    for number in range(examples or 40):
        at_hand, code = Random(f"{seed} {number}").choice(EVERY), program(f"{number} {seed}")
        assumptions = Assumptions(at_hand)
        found = results({name: assumptions.size(name, RANGE[0], RANGE[-1]) for name in NAMES}, *code)
        conditions = assumptions.conditions
        expressions = [expression_of(size) for size in found]
        resolved, ranges = ([*map(ask, expressions)] for ask in (assumptions.resolved, assumptions.range_of))
        served = [sizes for sizes in EVERY if all(condition.holds(sizes) for condition in conditions)]
        assert at_hand in served, code
        others += len(served) > 1
        for sizes in served:
            wanted = results(sizes, *code)
            for spelled in (expressions, resolved):
                assert [each.evaluate(sizes) for each in spelled] == wanted, (at_hand, sizes, code)
            assert all(low <= value <= high for value, (low, high) in zip(wanted, ranges, strict=True)), (at_hand, code)
    assert others > 0.5 * (examples or 40)


@pytest.fixture
def assumptions():
    return Assumptions({"a": 12, "b": 12})


def test_what_is_true_of_all_sizes_sets_no_condition(assumptions):
    a, b = (assumptions.size(name, 2) for name in "ab")
    declared = assumptions.conditions
    assert (a * b * 6) // (b * 2) == a * 3
    assert ((a - 1) // 2) // 3 == (a - 1) // 6
    assert a - 4 < a // 4 * 4 <= a
    assert (a + b) * (a - b) == a * a - b * b
    assert most(a % 5) == 4
    assert surely_equal(a + b - a, b)
    assert not surely_equal(a, b)
    assert assumptions.conditions == declared


def test_a_size_that_is_found_equal_to_others_is_spelled_by_them(assumptions):
    a, b = (assumptions.size(name) for name in "ab")
    assert a == b
    assert surely_equal(a * a, a * b)
