"""How an export covers its ranges, and that its JavaScript reads the conditions as Python wrote them."""

import json
from itertools import product

import pytest

from harness.fixtures import CHECKOUT
from harness.probe import run_node
from webnn_py import NotSupportedError
from webnn_py.compiler.open.graph import settle
from webnn_py.compiler.open.tracing import Trace
from webnn_py.export.cover import capacities_of, cover
from webnn_py.export.points import find_point, outside
from webnn_py.ir.expressions import Expression
from webnn_py.ir.node import Input
from webnn_py.ir.sizes import Condition
from webnn_py.stored.cases import Signature, write_condition, write_expression

a, b, c = map(Expression.named, "abc")
SMALL = {"a": (0, 7), "b": (1, 4), "c": (1, 8)}
POINTS = [dict(zip(SMALL, sizes, strict=True)) for sizes in product(*(range(x, y + 1) for x, y in SMALL.values()))]
CONDITIONS = [
    Condition(c - a - b, 0, 0),
    Condition(c - a, high=0),
    Condition(a - b, excluded=frozenset({0, -1})),
    Condition(a * b * 2 + 1, 13, 13),
    Condition((a - 4) // 3, -1, 0),
    Condition((c + 1) // 2 - (c + 3) // 4 * 2, 0, 0),
    Condition(a * c // b, low=20),
    Condition(a, 0, 0),
    Condition(Expression.of(0), low=1),
]


def meets(conditions, point):
    return all(each.holds(point) for each in conditions)


def test_a_point_is_found_just_where_there_is_one():
    for first, second in product(CONDITIONS, repeat=2):
        for conditions in [[first, second], *([first, *part] for part in outside([second]))]:
            found = find_point(SMALL, conditions)
            assert (found is not None) == any(meets(conditions, point) for point in POINTS), conditions
            assert found is None or (found in POINTS and meets(conditions, found))


def test_every_point_meets_the_conditions_or_is_in_one_part_outside_them():
    parts = [CONDITIONS[:3], *outside(CONDITIONS[:3])]
    assert {sum(meets(part, point) for part in parts) for point in POINTS} == {1}


def test_javascript_evaluates_conditions_as_python_does(tmp_path):
    written = [[write_expression(each.expression), write_condition(each)] for each in CONDITIONS]
    script = f"""
      import {{ Sizes }} from {json.dumps((CHECKOUT / "js_shim/src/export/sizes.js").as_uri())};
      const results = {json.dumps(POINTS[::7])}.map((point) => {{
        const sizes = new Sizes(Object.keys(point).map((name) => ({{ name, low: 0, high: 99 }})));
        sizes.take(Object.keys(point), Object.values(point), "");
        return {json.dumps(written)}.map(([of, condition]) => [sizes.evaluate(of), sizes.holds(condition)]);
      }});
      console.log(JSON.stringify(results));
    """
    wanted = [[[each.expression.evaluate(point), each.holds(point)] for each in CONDITIONS] for point in POINTS[::7]]
    assert run_node(script, tmp_path) == wanted


def covered(ranges, ask):
    """Cover the ranges with a graph that does nothing but ask about its sizes."""

    def tracer(sizes, assumptions):
        ask(**sizes)
        return Trace(settle({"y": -Input("float32", (2,), (), "x")}, assumptions, {}), {})

    signature = Signature({}, ranges)
    cases = cover(tracer, signature)
    return cases, capacities_of(cases, signature)


def agree(a, b, c):
    if c != a + b:
        raise TypeError("they differ")


@pytest.mark.parametrize("ask", [agree, lambda a, b, c: (a > b, c % 4 == 0, a * b == c), lambda a, b, c: int(b)])
def test_every_size_has_a_case_and_a_capacity(ask):
    cases, capacities = covered(SMALL, ask)
    for point in POINTS:
        case, tiers = next(each for each in zip(cases, capacities, strict=True) if meets(each[0].conditions, point))
        assert (case.trace is None) == (ask is agree and point["c"] != point["a"] + point["b"])
        assert case.refusal or any(all(point[name] <= most for name, most in each.items()) for each in tiers)


def test_an_equality_over_wide_ranges_takes_few_cases():
    cases, _ = covered({"a": (0, 2**20), "b": (1, 2**20), "c": (1, 2**20)}, agree)
    assert sum(case.trace is not None for case in cases) == 6


def test_capacities_come_in_a_few_tiers():
    _, (tiers, alone) = covered({"length": (1, 512)}, lambda length: None)
    assert ([each["length"] for each in tiers], alone) == ([48, 144, 512], [{}])


def test_a_dimension_that_the_graph_pins_is_named():
    with pytest.raises(NotSupportedError, match=r"changes with the size of 'steps', so its range of 1\.\.500 would"):
        covered({"batch": (1, 8), "steps": (1, 500)}, lambda batch, steps: range(steps))
