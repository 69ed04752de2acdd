"""ONNX's own tests of single operators, from the installed package: each passes, or is refused."""

import warnings

import numpy as np
import onnx
import pytest
from onnx.backend.test.loader import load_model_tests
from onnx.backend.test.runner import Runner
from onnx.reference import ReferenceEvaluator

from tests.graphs import context_on
from webnn_py import NotSupportedError
from webnn_py.onnx import load

pytestmark = pytest.mark.slow

PASSING = 1756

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


def outcome(case, context):
    try:
        model = load(case.model, context)
        for inputs, expected in case.data_sets:
            check(case, model.run(dict(zip(model.inputs, arrays(inputs), strict=True))).values(), expected)
    except NotSupportedError:
        return "refused"
    except AssertionError:
        return "wrong"
    return "passes"


@pytest.fixture(scope="module")
def on_numpy(cases):
    return {name: outcome(case, context_on("numpy")) for name, case in cases.items()}


def test_every_case_passes_or_is_refused(on_numpy):
    assert sorted(name for name, found in on_numpy.items() if found == "wrong") == sorted(UNREACHABLE + NOISY)
    assert list(on_numpy.values()).count("passes") == PASSING


def sample(cases):
    """Take each case that brings a new operator or a new type, the smallest graphs first."""
    seen = set()
    for case in sorted(cases, key=lambda case: len(case.model.graph.node)):
        graph = case.model.graph
        types = {value.type.tensor_type.elem_type for value in [*graph.input, *graph.output]}
        if (features := types | {node.op_type for node in graph.node}) - seen:
            seen |= features
            yield case


@pytest.mark.parametrize("backend", ["wasm", "wgsl"])
def test_what_passes_on_numpy_passes_when_compiled(cases, on_numpy, backend, complete):
    """The two share the importer and the compiler, and shaders are slow to compile, so WGSL gets a sample."""
    passing = [case for name, case in cases.items() if on_numpy[name] == "passes"]
    chosen = passing if complete or backend == "wasm" else sample(passing)
    outcomes = {case.name: outcome(case, context_on(backend)) for case in chosen}
    assert len(outcomes) > 100
    assert {name: found for name, found in outcomes.items() if found != "passes"} == {}


@pytest.mark.parametrize("name", UNREACHABLE)
def test_onnx_itself_fails_an_unreachable_case_with_our_result(cases, name, each_context):
    (((x,), expected),), model = cases[name].data_sets, cases[name].model
    own = ReferenceEvaluator(model).run(None, {"x": x})
    with pytest.raises(AssertionError):
        check(cases[name], own, expected)
    check(cases[name], load(model, each_context).run({"x": x}).values(), own)


@pytest.mark.parametrize("name", NOISY)
def test_the_exact_result_fails_a_noisy_case_and_is_ours(cases, name, each_context):
    ((inputs, expected),), model = cases[name].data_sets, load(cases[name].model, each_context)
    spectrum = np.fft.ifft(inputs[0].astype(np.float64) @ [1, 1j], axis=1)
    exact = [np.stack([spectrum.real, spectrum.imag], -1).astype(np.float32)]
    with pytest.raises(AssertionError):
        check(cases[name], exact, expected)
    check(cases[name], model.run(dict(zip(model.inputs, inputs, strict=True))).values(), exact)
