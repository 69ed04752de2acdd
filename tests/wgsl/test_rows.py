"""Reductions that several invocations share, as they do on hardware."""

import numpy as np
import pytest

from tests.graphs import evaluate, gpu_context


@pytest.mark.parametrize("axis", [0, 1])
def test_a_workgroup_that_holds_several_rows_keeps_them_apart(axis):
    x = np.random.default_rng(0).integers(-9, 10, (37, 21)).astype(np.float32)
    found = evaluate(gpu_context(tuning="hardware"), lambda b, x: b.reduce_sum(x, axes=[axis]), x)
    np.testing.assert_array_equal(found, x.sum(axis))
