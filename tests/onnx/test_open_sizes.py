"""One trace serves every size of a model, with onnxruntime's results."""

import numpy as np
import pytest

from tests.graphs import context_on
from tests.onnx.small_models import assert_matches_onnxruntime, normal, parse
from webnn_py.onnx import load

PRELUDE = """
    shape = Shape(x)
    h = Gather(shape, two)
    w = Gather(shape, three)
    hw = Shape<start=2>(x)"""
CONSTANTS = {
    **{name: np.array(value) for value, name in enumerate(["zero", "one", "two", "three"])},
    **{"last": np.array([-1]), "first": np.array([0]), "front": np.array([-(2**62)]), "plane": np.array([2, 3])},
    **{"ones": np.array([1, 1]), "pads": np.array([0, 0, 2, 1, 0, 0, 1, 2]), "half": np.float32(0.5)},
    **{"twice": np.float32([1, 1, 2, 2]), "uneven": np.float32([1, 1, 1.5, 0.5])},
    **{"last_step": np.array(-1), "six_long": np.array([6]), "twenty": np.array([20]), "long": np.array([1, 1, 1, 33])},
    **{"table2": normal(2, 3), "table": normal(64), "filter": normal(2, 2, 3, 3)},
}
SIZED = "nc = Shape<end=2>(x)  to = Add(hw, plane)  sizes = Concat<axis=0>(nc, to)"

BODIES = {
    "reshape": "rows = Shape<end=2>(x)  to = Concat<axis=0>(rows, last)  y = Reshape(x, to)",
    "unsqueeze": "wide = Unsqueeze(x, plane)  y = Flatten<axis=4>(wide)",
    "range": "r = Range(h, zero, last_step)  places = Gather(table, r)  y = Unsqueeze(places, first)",
    "float range": "f = Cast<to=1>(w)  start = Sub(half, half)  step = Add(half, half)  y = Range(start, f, step)",
    "mask": "all = ConstantOfShape<value=float[1] {2}>(hw)  k = Sub(w, h)  m = Trilu(all, k)  y = Add(x, m)",
    "expand": """
        minus = Equal(shape, last)  to = Where(minus, one, shape)  row = ReduceMax(x, plane)  y = Expand(row, to)""",
    "tile": "y = Tile(table2, hw)",
    "slice": "ends = Sub(hw, ones)  inner = Slice(x, ones, ends, plane)  y = Slice(inner, last, front, last, last)",
    "last": "y = Gather<axis=3>(x, last_step)",
    "split": "y, rest = Split<axis=3, num_outputs=2>(x)",
    **{f"pad, {mode}": f'y = Pad<mode="{mode}">(x, pads)' for mode in ("constant", "edge", "reflect", "wrap")},
    "pad to a multiple": """
        odd = Mod(hw, plane)  lack = Sub(plane, odd)
        none = Sub(pads, pads)  six = Slice(none, first, six_long)  more = Mod(lack, plane)
        all = Concat<axis=0>(six, more)  y = Pad(x, all)""",
    "conv": 'y = Conv<auto_pad="SAME_UPPER", strides=[2,2]>(x, filter)',
    "pool": 'y = MaxPool<auto_pad="SAME_LOWER", kernel_shape=[3,3]>(x)',
    "strided pool": 'y = AveragePool<auto_pad="SAME_UPPER", kernel_shape=[2,2], strides=[2,2]>(x)',
    "einsum": 'y = Einsum<equation="abij,abkj->aik">(x, x)',
    "sort": "column = ReduceMax(x, last)  wide = Tile(column, long)  y, at = TopK(wide, twenty)",
    "mean": "count = Mul(h, w)  f = Cast<to=1>(count)  root = Sqrt(f)  y = Div(x, root)",
    "nearest": 'y = Resize<coordinate_transformation_mode="asymmetric", nearest_mode="floor">(x, "", twice)',
    "nearest, by sizes": f'{SIZED}  y = Resize(x, "", "", sizes)',
    "linear": 'y = Resize<mode="linear">(x, "", uneven)',
    "cubic": f'{SIZED}  y = Resize<mode="cubic", coordinate_transformation_mode="align_corners">(x, "", "", sizes)',
    "sizes by floats": """
        f = Cast<to=1>(shape)  scaled = Mul(f, uneven)  whole = Floor(scaled)  sizes = Cast<to=7>(whole)
        y = Resize<mode="linear">(x, "", "", sizes)""",
    "empty": "y = Slice(x, first, first, last)",
}


def image_model(body):
    weights = {name: array for name, array in CONSTANTS.items() if name in PRELUDE + body}
    return parse(f"(float[1,2,H,W] x) => (float[] y) {{ {PRELUDE}  {body} }}", **weights)


def check_one_trace(context, compiled, name):
    runs = [{"x": normal(1, 2, *size)} for size in [(8, 9), (9, 12), (11, 13), (10, 16), (13, 15)]]
    assert_matches_onnxruntime(context, image_model(BODIES[name]), *runs)
    assert len(compiled.traces) == 2  # for the first size alone, and for all others


@pytest.mark.parametrize("name", BODIES)
def test_an_operator_leaves_sizes_open(compiled, name):
    check_one_trace(context_on("numpy"), compiled, name)
    assert len(compiled.plans) <= 2


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["wasm", "wgsl"])
@pytest.mark.parametrize("name", ["range", "mask", "conv", "nearest, by sizes"])
def test_the_same_when_compiled(compiled, backend, name):
    check_one_trace(context_on(backend), compiled, name)


def test_what_pins_a_size_is_still_right(compiled):
    model = image_model('y = Resize<mode="linear", antialias=1>(x, "", uneven)')
    assert_matches_onnxruntime(context_on("numpy"), model, *({"x": normal(1, 2, n, 2 * n)} for n in (4, 6, 8, 6)))
    assert len(compiled.traces) == 3


def test_a_name_that_has_two_sizes_is_two_dimensions(compiled):
    model = parse("(float[n] a, float[n] b) => (float[] y) { y = Concat<axis=0>(a, b) }")
    sizes = [(3, 3), (4, 4), (3, 5), (6, 4), (7, 7), (2, 9)]
    assert_matches_onnxruntime(context_on("numpy"), model, *({"a": normal(a), "b": normal(b)} for a, b in sizes))
    assert len(compiled.traces) == 4


@pytest.mark.parametrize("indices", ["Identity(ids)", "Neg(ids)"])
def test_indices_are_held_to_the_size_of_each_run(context, indices):
    model = load(parse(f"(float[n] x, int64[k] ids) => (float[k] y) {{ i = {indices}  y = Gather(x, i) }}"), context)
    for size, count in [(9, 8), (7, 7), (5, 6), (6, 5)]:
        x, ids = normal(size), np.zeros(count, np.int64)
        assert model.run({"x": x, "ids": ids})["y"].tolist() == [x[0]] * count
        ids[-1] = size if indices.startswith("I") else -size
        with pytest.raises(ValueError, match=f"what it indexes has {size} entries"):
            model.run({"x": x, "ids": ids})


def test_positions_are_held_to_their_table_at_no_cost_while_they_fit(context):
    model = load(image_model("r = Range(zero, w, one)  y = Gather(table, r)"), context)
    for width in (5, 64):
        assert list(model.prepare({"x": normal(1, 2, 1, width)}).outputs) == ["y"]
    with pytest.raises(ValueError, match="what it indexes has 64 entries"):
        model.run({"x": normal(1, 2, 1, 65)})
