"""What a run takes, and what it says of anything else."""

import numpy as np
import pytest

from tests.onnx.small_models import parse
from webnn_py.onnx import load

GOOD = {"ids": np.array([[2, 0]]), "keep": np.array([[True, False]])}


@pytest.fixture
def model(context):
    text = """(int64[batch,2] ids, bool[batch,2] keep, float other) => (float[batch,2] y, bool[batch,2] dropped) {
        flat = Cast<to=6>(ids)
        picked = Gather(table, flat)
        kept = Cast<to=1>(keep)
        scaled = Mul(picked, kept)
        y = Add(scaled, other)
        dropped = Not(keep)
    }"""
    return load(parse(text, table=np.float32([10, 20, 30]), other=np.array(1, np.float32)), context)


def test_the_model_describes_itself(model):
    assert model.inputs == {"ids": (np.int64, ("batch", 2)), "keep": (bool, ("batch", 2))}
    assert list(model.outputs) == ["y", "dropped"]
    assert repr(model).startswith("<Model (ids: int64 [batch, 2], keep: bool [batch, 2]) -> (y: float32")


def test_arrays_of_any_layout_and_lists(model):
    for ids in (GOOD["ids"], np.array([[0, 2]], ">i8")[:, ::-1], [[2, 0]], [[-1, -3]]):
        outputs = model.run(GOOD | {"ids": ids})
        assert outputs["y"].tolist() == [[31, 1]]
        assert outputs["dropped"].dtype == bool
        assert outputs["dropped"].tolist() == [[False, True]]


def test_an_input_may_replace_an_initializer(model):
    assert [model.run(GOOD | more)["y"][0, 1] for more in ({"other": 5}, {}, {"other": 7})] == [5, 1, 7]


def test_an_empty_batch(model):
    outputs = model.run({name: array[:0] for name, array in GOOD.items()})
    assert [(array.shape, array.dtype) for array in outputs.values()] == [((0, 2), np.float32), ((0, 2), bool)]


def test_a_result_outlives_the_next_run(model):
    first = model.run(GOOD)["y"]
    model.run(GOOD | {"ids": [[1, 1]]})
    assert first.tolist() == [[31, 1]]


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ([GOOD["ids"]], "must be a mapping from names to arrays, not list"),
        ({"ids": GOOD["ids"]}, r"missing input 'keep' \(bool \[batch, 2\]\)"),
        (GOOD | {"idz": 1}, r"no input 'idz', only \['ids', 'keep'\]"),
        (GOOD | {"ids": np.int32([[1, 2]])}, r"'ids' is int32, but the model takes int64 .* use \.astype\('int64'\)"),
        (GOOD | {"ids": "12"}, "'ids' is <U2"),
        (GOOD | {"ids": None}, "'ids' is object"),
        (GOOD | {"ids": [[1.5, 2]]}, "'ids' has values that int64 cannot hold"),
        (GOOD | {"ids": [[1], [1, 2]]}, "'ids' is not a rectangular array"),
        (GOOD | {"ids": [1, 2]}, r"'ids' has shape \[2\], but the model takes int64 \[batch, 2\]"),
        (GOOD | {"ids": [[0, 1, 2]]}, r"'ids' has shape \[1, 3\]"),
        ({"ids": [[0, 0]] * 2, "keep": [[1, 1]] * 3}, "'batch' is 2 in input 'ids', but 3 in input 'keep'"),
    ],
)
def test_a_bad_input_is_named_and_harms_nothing(model, inputs, message):
    with pytest.raises(TypeError, match=message):
        model.run(inputs)
    assert model.run(GOOD)["y"].tolist() == [[31, 1]]
