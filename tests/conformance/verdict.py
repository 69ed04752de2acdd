"""Judge a case's outputs, allowing for the one case whose listed values are wrong."""

import numpy as np

from tests.fuzz.oracle import FORMULAS
from wpt.cases import check_outputs, to_array, ulp_distance

KNOWN_WRONG = "batchNormalization options.axis=0 + gelu"


def check(case, outputs):
    check_outputs(with_exact_values(case) if case.name == KNOWN_WRONG else case, outputs)


def with_exact_values(case):
    """This case expects -0.03595117852 where the function is -0.03595130433, so it is held to the function."""
    x, mean, variance = (to_array(tensor, float) for tensor in case.graph["inputs"].values())
    exact = FORMULAS["gelu"](FORMULAS["batch_normalization"](x, mean, variance, 0, 1e-5))
    ((name, listed),) = case.graph["expectedOutputs"].items()
    assert ulp_distance(to_array(listed), exact.astype(np.float32)).max() == 34 > case.tolerance["value"]
    return case._replace(graph=case.graph | {"expectedOutputs": {name: listed | {"data": exact.ravel().tolist()}}})
