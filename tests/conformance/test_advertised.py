"""Everything that `opSupportLimits()` advertises builds and runs, and nothing beyond it builds."""

import numpy as np
import pytest

import webnn_py as webnn
from tests.conformance.calls import LIMITS, OPERATORS, calls, inputs_of, make
from webnn_py.cpu.packing import numpy_type

EVERY_TYPE = LIMITS["input"]["data_types"]
RELATIVE_ERROR = {"float32": 1e-5, "float16": 2e-3}  # of a backend against the other; integers must be equal

each_operator = pytest.mark.parametrize("operator", OPERATORS)


def every_call(operator):
    lowest, highest = list(calls(operator, "min")), list(calls(operator, "max"))
    return lowest if lowest == highest else lowest + highest


def run(context, chosen):
    builder = webnn.MLGraphBuilder(context)
    outputs, feeds = {}, {}
    for index, call in enumerate(chosen):
        results, data = make(builder, call, f"{index} ")
        feeds |= data
        outputs |= {f"result {position} of {call}": result for position, result in enumerate(results)}
    return context.compute(builder.build(outputs), feeds)


def check_agreement(numpy, other, chosen):
    expected, actual = run(numpy, chosen), run(other, chosen)
    for name, wanted in expected.items():
        assert np.isfinite(wanted).all(), name
        if error := RELATIVE_ERROR.get(wanted.dtype.name):
            np.testing.assert_allclose(actual[name], wanted, rtol=error, atol=error / 10, err_msg=name, strict=True)
        else:
            np.testing.assert_array_equal(actual[name], wanted, err_msg=name, strict=True)


@pytest.mark.slow
@each_operator
def test_webassembly_agrees_in_every_type_at_the_lowest_and_highest_rank(numpy, wasm, operator):
    check_agreement(numpy, wasm, every_call(operator))


@pytest.mark.slow
@each_operator
def test_wgsl_agrees_in_every_type_and_at_the_lowest_and_highest_rank(numpy, wgsl, operator, complete):
    """Shaders are slow to compile, so the types take the two ranks in turn, and neighbouring operators swap them."""
    ends = zip(calls(operator, "min"), calls(operator, "max"), strict=True)
    in_turn = [pair[turn % 2] for turn, pair in enumerate(ends, list(OPERATORS).index(operator))]
    check_agreement(numpy, wgsl, every_call(operator) if complete or len(in_turn) == 1 else in_turn)


@pytest.fixture(params=["wasm", pytest.param("wgsl", marks=pytest.mark.slow)])
def compiling(request):
    return request.getfixturevalue(request.param)


def test_backends_agree_on_every_cast(numpy, compiling):
    types = OPERATORS["cast"]["output"]["data_types"]
    casts = [call._replace(options={"data_type": to}) for call in calls("cast", "min") for to in types]
    check_agreement(numpy, compiling, casts)


def test_backends_agree_on_gather_with_indices_of_the_highest_rank(numpy, compiling):
    shapes = {"input": [2], "indices": [2] * 8}
    check_agreement(numpy, compiling, [call._replace(shapes=shapes) for call in calls("gather", "min")])


@each_operator
def test_outputs_have_every_advertised_type_and_keep_to_their_ranks(numpy, operator):
    advertised = [limits for name, limits in OPERATORS[operator].items() if name.startswith("output")]
    seen = set()
    for call in every_call(operator):
        for position, result in enumerate(make(webnn.MLGraphBuilder(numpy), call)[0]):
            ranks = advertised[min(position, len(advertised) - 1)]["rank_range"]
            assert ranks["min"] <= len(result.shape) <= ranks["max"], call
            seen.add(result.data_type)
    assert all(seen == set(limits["data_types"]) for limits in advertised)


@each_operator
def test_each_operand_is_refused_in_any_other_type(numpy, operator):
    call = next(calls(operator, "min"))
    for name, limits in inputs_of(operator).items():
        for data_type in set(EVERY_TYPE) - set(limits["data_types"]):
            with pytest.raises(TypeError, match=f"{name} is {data_type}, but must be"):
                make(webnn.MLGraphBuilder(numpy), call._replace(types=call.types | {name: data_type}))


@each_operator
def test_each_operand_is_refused_just_outside_its_ranks(numpy, operator):
    call = next(calls(operator, "min"))
    for name, limits in inputs_of(operator).items():
        for rank in {limits["rank_range"]["min"] - 1, limits["rank_range"]["max"] + 1} - {-1}:
            with pytest.raises(TypeError, match=f"{name}.* has rank {rank}, but"):
                make(webnn.MLGraphBuilder(numpy), call._replace(shapes=call.shapes | {name: [1] * rank}))


@pytest.mark.parametrize("operator", ["cast", "arg_min", "arg_max"])
def test_an_output_type_is_refused_unless_advertised(numpy, operator):
    call = next(calls(operator, "min"))
    key = "data_type" if operator == "cast" else "output_data_type"
    for data_type in set(EVERY_TYPE) - set(OPERATORS[operator]["output"]["data_types"]):
        with pytest.raises(TypeError, match=data_type):
            make(webnn.MLGraphBuilder(numpy), call._replace(options=call.options | {key: data_type}))


@pytest.mark.parametrize("shape", [[], [1, 1, 1, 3, 1, 1, 1, 1]])
@pytest.mark.parametrize("data_type", EVERY_TYPE)
def test_inputs_and_constants_carry_every_type(context, data_type, shape):
    builder = webnn.MLGraphBuilder(context)
    data = np.full(shape, 5, numpy_type(data_type))
    a, b = builder.input("a", data_type=data_type, shape=shape), builder.constant(data - 3, data_type=data_type)
    if data_type.endswith("int4"):
        one = builder.constant(np.ones(shape, np.float32))
        difference = builder.dequantize_linear(a, one, b)
    else:
        difference = builder.sub(a, b)
    result = context.compute(builder.build({"difference": difference}), {"a": data})["difference"]
    np.testing.assert_array_equal(result, np.full(shape, 3))
