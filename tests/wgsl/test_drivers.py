"""What WGSL allows a driver, and the software adapters never do. Most of these rewrite the shaders to imitate it."""

import os
import re
import subprocess
import sys

import numpy as np
import pytest

from tests.fuzz.oracle import FORMULAS
from tests.graphs import evaluate, gpu_context
from webnn_py.wgsl import target, templates
from wpt.cases import ulp_distance

RANDOM = np.random.default_rng(0)
WHOLE = np.arange(1, 301, dtype="f")

# A name, a call or a bracket, after a division's sign.
DIVISOR = re.compile(r" / (\w*\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)|[\w.]+)")
ROUGH = """
fn rough(x: f32) -> f32 {
  let bits = bitcast<u32>(x);
  let error = ((bits * 2654435761u) >> 16u) % (2u * ULP + 1u) - ULP;
  return bitcast<f32>((bits + select(0u, error, (bits & 0x7fffffffu) - 0x01000000u < 0x7e000000u)) ^ hidden_zero);
}
fn rough_reciprocal(x: f32) -> f32 { return rough(1.0 / x); }
fn rough_sqrt(x: f32) -> f32 { return rough_reciprocal(rough(inverseSqrt(x))); }
"""


def rewrite_shaders(monkeypatch, rewrite):
    def write(*arguments, **options):
        written = templates.write(*arguments, **options)
        return written._replace(code=written.code._replace(code=rewrite(written.code.code)))

    monkeypatch.setattr(target, "write", write)


@pytest.fixture(params=[0, 2], ids=["by a reciprocal", "by a reciprocal 2 ULP off"])
def roughly(request, monkeypatch):
    """Evaluate with an approximate divider. Floats are divided only in the functions that follow `main`."""

    def rewrite(source):
        main, end, functions = source.partition("\n}\n")
        functions = DIVISOR.sub(r" * rough_reciprocal(\1)", functions).replace(" sqrt(", " rough_sqrt(")
        functions = functions.replace("(sqrt(", "(rough_sqrt(")
        assert " / " not in functions
        return main + end + functions + ROUGH.replace("ULP", f"{request.param}u")

    rewrite_shaders(monkeypatch, rewrite)
    context = gpu_context()
    return lambda function, *arrays: evaluate(context, function, *arrays)


def test_quotients_are_rounded_as_ieee_has_it(roughly):
    factors, divisors = (grid.ravel() for grid in np.meshgrid(WHOLE, WHOLE))
    scales = np.repeat(np.array([1, -(2.0**-149), 2.0**-70, 2.0**110], "f"), divisors.size // 4)
    edges = np.meshgrid(*[(np.arange(-8, 8) + 0x40000000).astype(np.uint32).view("f")] * 2)
    anything = RANDOM.integers(0, 2**32, (2, 100_000), np.uint32).view("f")
    a = np.concatenate([factors * divisors * scales, edges[0].ravel(), anything[0]])
    b = np.concatenate([divisors * scales, edges[1].ravel(), anything[1]])
    with np.errstate(all="ignore"):
        expected = a / b
    normal = ~(abs(expected) <= 2.0**-126)
    np.testing.assert_array_equal(roughly(lambda builder, a, b: builder.div(a, b), a, b)[normal], expected[normal])


def test_roots_are_rounded_as_ieee_has_it(roughly):
    edges = (np.arange(-8, 8) + np.array([[0x00800000], [0x40000000], [0x40800000], [0x7F800000]])).ravel()
    bits = np.concatenate([edges, RANDOM.integers(0, 2**31, 100_000)]).astype(np.uint32)
    x = np.concatenate([np.arange(4097, dtype="f") ** 2, bits.view("f")])
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(roughly(lambda builder, x: builder.sqrt(x), x), np.sqrt(x))


@pytest.mark.parametrize("data_type", ["float32", "float16"])
def test_a_tie_is_quantised_to_even(roughly, data_type):
    steps, scale = np.meshgrid(np.arange(-15.5, 16), WHOLE[:64])
    x, scale, zero = (steps * scale).astype(data_type), scale.astype(data_type), np.zeros(scale.shape, np.int8)
    found = roughly(lambda builder, *operands: builder.quantize_linear(*operands), x, scale, zero)
    np.testing.assert_array_equal(found, np.round(steps))


def test_the_mean_of_equal_numbers_is_that_number(roughly):
    x = np.broadcast_to(WHOLE[:, None, None], (1, 300, 1, 41)).copy()
    for mean in (lambda builder, x: builder.reduce_mean(x, axes=[3]), lambda builder, x: builder.average_pool2d(x)):
        np.testing.assert_array_equal(roughly(mean, x).ravel(), WHOLE)


def test_a_value_that_is_hidden_twice_stays_hidden(monkeypatch):
    """A compiler may drop the hiding only if that is right whatever the zero turns out to be. So make it 1."""
    rewrite_shaders(monkeypatch, lambda source: re.sub(r"hidden_zero = .*;", "hidden_zero = 1u;", source))
    x = np.ones(1, "f")
    found = evaluate(gpu_context(), lambda builder, x, y: builder.sub(x, builder.add(x, y)), x, 0 * x)
    assert abs(found[0]) >= 2.0**-23


def test_float16_needs_nothing_of_the_driver():
    """Without F16C, lavapipe has no shaderFloat16, as on a Raspberry Pi."""
    script = """
import numpy as np
from tests.fuzz.oracle import FORMULAS
from tests.graphs import evaluate, gpu_context
halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
np.testing.assert_array_equal(evaluate(gpu_context(), lambda builder, x: builder.cast(x, "float32"), halves), halves)
"""
    environment = os.environ | {"GALLIUM_OVERRIDE_CPU_CAPS": "sse4.1"}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True, timeout=120)


@pytest.mark.parametrize("op", ["log", "tanh", "erf", "gelu", "sigmoid", "softplus"])
def test_functions_that_divide_stay_accurate(roughly, op):
    x = RANDOM.uniform(1e-3 if op == "log" else -12, 12, 20_000).astype("f")
    expected = FORMULAS[op](x.astype(float)).astype("f")
    found = roughly(lambda builder, x: getattr(builder, op)(x), x)
    assert ulp_distance(found, expected).max() <= 16
    assert op not in ("tanh", "erf", "sigmoid") or abs(found).max() <= 1
