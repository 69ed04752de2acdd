"""The arithmetic that drivers get wrong, on every backend, natively and in Chromium, against float64."""

import numpy as np
import pytest

from tests.fuzz.draft import tensor, widened
from tests.fuzz.oracle import FORMULAS
from tests.graphs import context_on
from tests.pages import page_context_on
from tests.wasm.engine import wasm_context
from wpt.cases import Case, run_case, ulp_distance

RANDOM = np.random.default_rng(0)
CORNERS = np.array(
    [0, 1e-45, 1e-39, 1.2e-38, 1e-8, 0.5, 1, 2, 3, 88.5, 89, 104, 2**24, 2**31, 2**63, 3e38, np.inf], "f"
)
CORNERS = np.concatenate([CORNERS, -CORNERS, [np.float32("nan")]])
ANY_BITS = RANDOM.integers(0, 2**32, 1500, np.uint32).view(np.float32)
FLOATS = np.concatenate([CORNERS, ANY_BITS, RANDOM.uniform(-110, 110, 700), RANDOM.uniform(-6, 6, 700)], dtype="f")
PAIRS = [np.concatenate([grid.ravel(), RANDOM.permutation(FLOATS)]) for grid in np.meshgrid(CORNERS, CORNERS)]


NATIVE = {
    "numpy": lambda: context_on("numpy"),
    "wgpu-py": lambda: context_on("wgsl"),
    "wasm": lambda: wasm_context(relaxed=False),
    "relaxed-wasm": lambda: wasm_context(relaxed=True),
}


@pytest.fixture(scope="module", params=[*NATIVE, pytest.param("chromium", marks=pytest.mark.slow)])
def run(request):
    if request.param in NATIVE:
        yield lambda case: run_case(NATIVE[request.param](), case)
        return
    with page_context_on("wgsl", *map(request.getfixturevalue, ["chromium", "server"])) as context:
        yield context.run_case


@pytest.fixture
def compute(run, chromium):
    def compute(calls, arrays, expected):
        """Run calls of (operator, argument...), in which a number is an array and "y" is the latest result."""
        inputs = {f"x{i}": tensor(array, array.dtype.name) for i, array in enumerate(arrays)}
        operators = [
            {"name": name, "arguments": [{"x": f"x{x}" if isinstance(x, int) else x} for x in given], "outputs": "y"}
            for name, *given in calls
        ]
        graph = {
            "inputs": inputs,
            "operators": operators,
            "expectedOutputs": {"y": tensor(expected, expected.dtype.name)},
        }
        return run(Case("", "", {}, graph))["y"]

    return compute


@pytest.fixture
def check(compute):
    def check(op, *arrays, ulp=0, to=None):
        with np.errstate(all="ignore"):
            wide = list(map(widened, arrays))
            expected = FORMULAS[op](*wide, to) if to else FORMULAS[op](*wide)
            expected = expected.astype(to or ("uint8" if expected.dtype == bool else arrays[0].dtype))
        got = compute([(op, *range(len(arrays)), *[to] * bool(to))], arrays, expected)
        errors = ulp_distance(got, expected) if expected.dtype.kind == "f" else got != expected
        worst = errors.argmax()
        assert errors[worst] <= ulp, f"{op}{[x[worst] for x in arrays]} is {got[worst]}, not {expected[worst]}"

    return check


ULP = {"exp": 3, "log": 4, "sqrt": 0, "sin": 4, "cos": 4, "tan": 8, "tanh": 4, "erf": 8, "reciprocal": 1, "sigmoid": 6}
ULP |= {"softplus": 8, "floor": 0, "ceil": 0, "sign": 0, "relu": 0}


@pytest.mark.parametrize("op", ULP)
def test_a_function_is_accurate_everywhere(check, op):
    """Sums may flush a subnormal, so the functions that end in one are held to normal results."""
    with np.errstate(all="ignore"):
        subnormal = abs(FORMULAS[op](FLOATS.astype(float))) < 2e-38
    check(op, FLOATS[~subnormal] if op in ("softplus", "erf") else FLOATS, ulp=ULP[op])


def test_gelu_is_accurate_everywhere(check):
    check("gelu", np.concatenate([FLOATS, RANDOM.uniform(-15, 6, 6000)], dtype="f"), ulp=10)


@pytest.mark.parametrize(
    ("op", "ulp"), [("mul", 1), ("div", 1), ("pow", 6), ("max", 0), ("min", 0), ("lesser", 0), ("equal", 0)]
)
def test_binary_ops_keep_nan_infinities_and_subnormals(check, op, ulp):
    check(op, *PAIRS, ulp=ulp)


def test_a_power_is_accurate_near_overflow(check):
    base = RANDOM.uniform(0.5, 2, 2000).astype("f")
    check("pow", base, (RANDOM.uniform(-87, 87, 2000) / np.log(base)).astype("f"), ulp=8)


@pytest.mark.parametrize("to", ["float16", "int8", "uint8", "int32", "uint32", "int64", "uint64"])
def test_a_cast_from_float_rounds_or_saturates_exactly(check, to):
    halves = np.arange(0, 0x7C00, 37, np.uint16).view(np.float16)
    ties = (halves.astype("f") + np.nextafter(halves, np.float16("inf")).astype("f")) / 2
    check("cast", np.concatenate([FLOATS, ties, np.array([65519.9, 65520, 1e5], "f")]), to=to)


def integers(data_type):
    limits = np.iinfo(data_type)
    values = RANDOM.integers(limits.min, limits.max, 600, data_type) >> RANDOM.integers(0, limits.bits, 600, data_type)
    return np.concatenate([np.array([limits.min, limits.max, 0, 1, limits.min + 1, 2] * 6, data_type), values])


@pytest.mark.parametrize("data_type", ["int8", "int32", "uint32", "int64", "uint64"])
def test_integers_are_exact_at_any_size(check, data_type):
    a, b = integers(data_type), integers(data_type)
    b[:36] = np.repeat(a[:6], 6)
    for op in "add", "sub", "mul", "div", "pow", "max", "lesser":
        check(op, a, b)
    check("cast", a, to="float32")


def test_the_compiler_does_not_simplify_float_sums(compute):
    x, big = np.array([1.25, np.inf], "f"), np.full(2, 2.0**24, "f")
    np.testing.assert_array_equal(compute([("add", 0, 1), ("sub", "y", 1)], [x, big], x), [2, np.inf])
    np.testing.assert_array_equal(compute([("sub", 0, 0)], [x], x), [0, np.nan])
    np.testing.assert_array_equal(compute([("div", 0, 0)], [x], x), [1, np.nan])
    line = np.array([[np.inf], [np.nan], [1]], "f")
    np.testing.assert_array_equal(compute([("exp", 0), ("div", "y", "y")], [line], line), [[np.nan], [np.nan], [1]])
    square = np.array([[1, np.inf], [np.inf, -2]], "f")
    assert np.isnan(compute([("matmul", 0, 0)], [square], square)[0, 1])


def test_no_local_name_hides_a_library_function(compute):
    """Locals are an op's name and a serial number, and a long kernel counts past 64."""
    x = np.arange(4, dtype=np.int64)
    for start in ([], [("neg", "y"), ("abs", "y")], [("abs", "y")]):
        calls = [("add", 0, 0), *start, *[("add", "y", 0)] * 80]
        np.testing.assert_array_equal(compute(calls, [x], x), 82 * x)


def test_every_float16_is_widened_exactly(compute):
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    expected = halves.astype("f")
    found, numbers = np.asarray(compute([("cast", 0, "float32")], [halves], expected)), ~np.isnan(expected)
    np.testing.assert_array_equal(found, expected)
    np.testing.assert_array_equal(np.signbit(found[numbers]), np.signbit(expected[numbers]))
