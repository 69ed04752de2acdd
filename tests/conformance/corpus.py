"""The cases in the folder that $WEBNN_CONFORMANCE names, a sample of them, and the verdict on their outputs."""

import json
import os
from functools import cache
from math import prod
from pathlib import Path

import numpy as np
import pytest

from tests.fuzz.oracle import FORMULAS
from wpt.cases import check_outputs, load_cases, to_array, ulp_distance

FOLDER = Path(os.environ["WEBNN_CONFORMANCE"])
KNOWN_WRONG = "batchNormalization options.axis=0 + gelu"

each_file = pytest.mark.parametrize("file", sorted({path.stem for path in FOLDER.rglob("*.json")}))


@cache
def all_cases():
    return load_cases(FOLDER)


def cases_in(file):
    return [case for case in all_cases() if case.file == file]


def is_large(case):
    return any(prod(tensor["descriptor"]["shape"]) >= 2**16 for tensor in case.graph["inputs"].values())


def sample(cases):
    """For each operator in each set of types, take the case that says the most: it has the most operands and options.

    A large case is a kind of its own.
    """

    def kind(case):
        tensors = [*case.graph["inputs"].values(), *case.graph["expectedOutputs"].values()]
        types = frozenset(tensor["descriptor"]["dataType"] for tensor in tensors)
        return tuple(call["name"] for call in case.graph["operators"]), types, is_large(case)

    def detail(case):
        """Last comes a case with only constants, which leaves nothing for a run to do."""
        inputs = case.graph["inputs"].values()
        ranks = sum(len(tensor["descriptor"]["shape"]) for tensor in inputs)
        return not all(tensor.get("constant") for tensor in inputs), len(json.dumps(case.graph["operators"])), ranks

    return list({kind(case): case for case in sorted(cases, key=detail)}.values())


def assert_all_pass(cases, outputs_of):
    """Name every case for which `outputs_of(case)` is wrong."""
    failures = []
    for case in cases:
        try:
            check_outputs(with_exact_values(case) if case.name == KNOWN_WRONG else case, outputs_of(case))
        except AssertionError as error:
            failures.append(f"{case.name}: {error}")
        except Exception as error:
            error.add_note(f"in the case {case.name!r}")
            raise
    assert cases
    assert not failures, "\n".join(failures)


def with_exact_values(case):
    """This case expects -0.03595117852 where the function is -0.03595130433, so it is held to the function."""
    x, mean, variance = (to_array(tensor, float) for tensor in case.graph["inputs"].values())
    exact = FORMULAS["gelu"](FORMULAS["batch_normalization"](x, mean, variance, 0, 1e-5))
    ((name, listed),) = case.graph["expectedOutputs"].items()
    assert ulp_distance(to_array(listed), exact.astype(np.float32)).max() == 34 > case.tolerance["value"]
    return case._replace(graph=case.graph | {"expectedOutputs": {name: listed | {"data": exact.ravel().tolist()}}})
