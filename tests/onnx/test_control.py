"""Loops that the host can count, and branches on data."""

import numpy as np
import pytest

from tests.onnx.small_models import assert_matches_onnxruntime, normal, parse
from webnn_py import NotSupportedError
from webnn_py.onnx import load

# As a converted Keras recurrence is: the body counts for itself, and works out whether to go on.
RECURRENCE = """(float[T,2,4] x, float[2,4] h0) => (float[2,4] last, float[?,2,4] all)
        <int64 most = {9223372036854775807}, int64 zero = {0}, int64 one = {1}> {
    shape = Shape(x)
    steps = Gather(shape, zero)
    begin = Less(zero, steps)
    end, last, all = Loop(most, begin, zero, h0) <body = step (int64 n, bool go, int64 time, float[2,4] h)
            => (bool more, int64 next, float[2,4] new, float[2,4] out) {
        now = Gather(x, time)
        mixed = MatMul(h, w)
        sum = Add(now, mixed)
        new = Tanh(sum)
        out = Identity(new)
        next = Add(time, one)
        more = Less(next, steps)
    }>
}"""


def test_a_loop_that_counts_for_itself(context):
    runs = [{"x": normal(steps, 2, 4), "h0": normal(2, 4)} for steps in (5, 1, 0)]
    assert_matches_onnxruntime(context, parse(RECURRENCE, w=normal(4, 4)), *runs)


def test_a_loop_with_a_count_that_fills_a_sequence(context):
    text = """(float[3,100] x) => (float[3,100] y) <int64 count = {3}, bool always = {1}> {
        none = SequenceEmpty()
        rows = Loop(count, always, none) <body = step (int64 n, bool go, seq(float[100]) kept)
                => (bool more, seq(float[100]) longer) {
            row = Gather(x, n)
            negated = Neg(row)
            longer = SequenceInsert(kept, negated)
            more = Identity(go)
        }>
        y = ConcatFromSequence<axis=0, new_axis=1>(rows)
    }"""
    assert_matches_onnxruntime(context, parse(text), {"x": normal(3, 100)})


@pytest.mark.parametrize(
    ("more", "reason"),
    [("Greater(top, zero)", "its condition depends on computed data"), ("Identity(go)", "10000 steps")],
)
def test_a_loop_that_the_host_cannot_count(context, more, reason):
    text = f"""(float[100] x) => (float[100] y) <bool always = {{1}}, float zero = {{0}}> {{
        top = ReduceMax<keepdims=0>(x)
        y = Loop(, always, x) <body = step (int64 n, bool go, float[100] old) => (bool more, float[100] old) {{
            more = {more}
        }}>
    }}"""
    with pytest.raises(NotSupportedError, match=reason):
        load(parse(text), context).run({"x": normal(100)})


def branching(if_true, if_false):
    text = f"""(float[100] x, int64[1] at) => (float[?] y) <float zero = {{0}}, int64[1] far = {{7}}> {{
        top = ReduceMax<keepdims=0>(x)
        positive = Greater(top, zero)
        y = If(positive) <
            then_branch = yes () => (float[?] a) {{ [taken] a = {if_true} }},
            else_branch = no () => (float[?] b) {{ b = {if_false} }}>
    }}"""
    return parse(text, table=np.float32([10, 20, 30]))


def test_a_branch_on_data(context):
    runs = [{"x": sign * abs(normal(100)), "at": np.int64([0])} for sign in (1, -1)]
    assert_matches_onnxruntime(context, branching("Sqrt(x)", "Neg(x)"), *runs)


@pytest.mark.parametrize("index", ["at", "far"])
def test_only_the_branch_that_is_taken_can_raise(context, index):
    model, x = load(branching(f"Gather(table, {index})", "ReduceMin(table)"), context), np.ones(100, np.float32)
    assert model.run({"x": -x, "at": [7]})["y"].tolist() == [10]
    with pytest.raises(ValueError, match="node 'taken': its index is out of range"):
        model.run({"x": x, "at": [7]})


def test_branches_on_data_must_agree_in_shape(context):
    with pytest.raises(NotSupportedError, match=r"one branch gives float32 \[100\] and the other float32 \[3\]"):
        load(branching("Neg(x)", "Neg(table)"), context).run({"x": normal(100), "at": [0]})
