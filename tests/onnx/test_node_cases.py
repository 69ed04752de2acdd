"""ONNX's own tests of single operators, from the installed package: each passes, or is refused."""

import warnings

import numpy as np
import onnx
import pytest
from onnx.backend.test.loader import load_model_tests
from onnx.backend.test.runner import Runner
from onnx.reference import ReferenceEvaluator

from webnn_py import NotSupportedError
from webnn_py.onnx import load

pytestmark = pytest.mark.slow

PASSING = 1755

# Each expects -3e-8 from a graph that takes the logarithm of the float32 sum 1 + 3e-8, which is 1.
UNREACHABLE = [
    f"test_logsoftmax_small_log_probability_float32_axis_{axis}_expanded{version}"
    for axis in (0, 1, -1)
    for version in ("", "_ver18")
]
# Each expects the rounding noise of NumPy's float32 transform, where the exact result is 0.
NOISY = ["test_dft_inverse", "test_dft_inverse_opset19"]


@pytest.fixture(scope="module")
def cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Some cases overflow on purpose.
        return {case.name: case for case in load_model_tests(kind="node")}


def arrays(values):
    return [onnx.numpy_helper.to_array(each) if isinstance(each, onnx.TensorProto) else each for each in values]


def check(case, found, expected):
    Runner.assert_similar_outputs(arrays(expected), list(found), case.rtol, case.atol)


def test_every_case_passes_or_is_refused(cases, context):
    passing, wrong = 0, []
    for name, case in cases.items():
        try:
            model = load(case.model, context)
            for inputs, expected in case.data_sets:
                check(case, model.run(dict(zip(model.inputs, arrays(inputs), strict=True))).values(), expected)
            passing += 1
        except NotSupportedError:
            pass
        except AssertionError:
            wrong.append(name)
    assert sorted(wrong) == sorted(UNREACHABLE + NOISY)
    assert passing == PASSING


@pytest.mark.parametrize("name", UNREACHABLE)
def test_onnx_itself_fails_an_unreachable_case_with_our_result(cases, name, context):
    (((x,), expected),), model = cases[name].data_sets, cases[name].model
    own = ReferenceEvaluator(model).run(None, {"x": x})
    with pytest.raises(AssertionError):
        check(cases[name], own, expected)
    check(cases[name], load(model, context).run({"x": x}).values(), own)


@pytest.mark.parametrize("name", NOISY)
def test_the_exact_result_fails_a_noisy_case_and_is_ours(cases, name, context):
    ((inputs, expected),), model = cases[name].data_sets, load(cases[name].model, context)
    spectrum = np.fft.ifft(inputs[0].astype(np.float64) @ [1, 1j], axis=1)
    exact = [np.stack([spectrum.real, spectrum.imag], -1).astype(np.float32)]
    with pytest.raises(AssertionError):
        check(cases[name], exact, expected)
    check(cases[name], model.run(dict(zip(model.inputs, inputs, strict=True))).values(), exact)
