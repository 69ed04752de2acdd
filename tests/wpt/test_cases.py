"""The judge of every conformance case must itself be able to say no."""

import numpy as np
import pytest

from wpt.cases import Case, check_outputs, load_cases


def check(actual, expected, metric="ULP", allowed=1):
    tensor = {"data": expected, "descriptor": {"dataType": actual.dtype.name, "shape": [1]}}
    case = Case("file", "name", {"metricType": metric, "value": allowed}, {"expectedOutputs": {"y": tensor}})
    check_outputs(case, {"y": actual})


@pytest.mark.parametrize(
    ("data_type", "expected", "metric", "near", "far"),
    [
        ("float32", 1, "ULP", 1 + 2**-23, 1 + 2**-22),
        ("float16", 1, "ULP", 1 + 2**-10, 1 + 2**-9),
        ("float32", "-0", "ULP", 2**-149, -(2**-148)),
        ("float32", "NaN", "ULP", np.nan, np.inf),
        ("float32", "Infinity", "ULP", np.inf, np.nan),
        ("float32", 5, "ATOL", 6, 6.5),
        ("float32", 5, "ATOL", 5, np.nan),
        ("int64", f"{2**62}n", "ULP", 2**62 + 1, 2**62 + 2),
        ("uint8", 0, "ULP", 1, 255),
    ],
)
def test_the_tolerance_is_a_sharp_line(data_type, expected, metric, near, far):
    check(np.array([near], data_type), [expected], metric)
    with pytest.raises(AssertionError, match=r"y\[0\] is"):
        check(np.array([far], data_type), [expected], metric)


def test_a_wrong_shape_fails_even_if_it_would_broadcast():
    with pytest.raises(AssertionError, match="y is float32"):
        check(np.ones((1, 1), np.float32), 1)


def test_an_empty_or_malformed_folder_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="no conformance cases"):
        load_cases(tmp_path)
    (tmp_path / "bad.json").write_text('[{"name": "x"}]')
    with pytest.raises(ValueError, match=r"bad\.json is not a list of"):
        load_cases(tmp_path)
