"""Results that fit in float32 although the squares behind them do not."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

MAGNITUDES = 10.0 ** np.array([-30, -22, -14, -13, 0, 13, 14, 19, 20, 36])


@pytest.mark.parametrize("width", [5, 384])
@pytest.mark.parametrize("epsilon", [1e-5, 0, 2.0**-100, 2.0**100])
@pytest.mark.parametrize("operator", ["layer_normalization", "instance_normalization"])
def test_a_normalisation_is_right_at_any_magnitude(compute, operator, epsilon, width):
    x = np.outer(MAGNITUDES, np.cos(np.arange(width))).astype(np.float32).reshape(-1, 1, 1, width)
    deviation = x - x.mean(-1, np.float64, keepdims=True)
    wanted = deviation / np.sqrt((deviation**2).mean(-1, keepdims=True) + epsilon)
    found = compute(lambda builder, x: getattr(builder, operator)(x, epsilon=epsilon), x)
    for row, expected in zip(found, wanted, strict=True):
        assert_allclose(row, expected, rtol=0, atol=max(1e-6 * abs(expected).max(), 2.0**-126))


def test_a_huge_constant_row_normalises_to_zero(compute):
    assert not compute(lambda builder, x: builder.layer_normalization(x), np.full((2, 8), 2.0**100, np.float32)).any()
