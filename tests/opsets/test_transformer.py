import ast
import inspect
import subprocess
import sys

import numpy as np
import pytest

import webnn_py as webnn
from harness.fixtures import watched_page
from webnn_py.opsets import transformer
from webnn_py.opsets.transformer import TransformerBuilder

ADDED = {"rms_norm", "rotary_embedding", "scaled_dot_product_attention"}


def rms_norm(input, scale=1, epsilon=1e-5):
    return input / np.sqrt(np.mean(input**2, axis=-1, keepdims=True) + epsilon) * scale


def rotary_embedding(input, positions=None, base=10000, interleaved=False):
    *_, tokens, width = input.shape
    positions = np.arange(tokens) if positions is None else positions
    turns = np.exp(1j * positions[..., np.newaxis] / base ** (np.arange(0, width, 2) / width))
    if interleaved:
        return (input.view(complex) * turns).view(float)
    turned = (input[..., : width // 2] + 1j * input[..., width // 2 :]) * turns
    return np.concatenate([turned.real, turned.imag], axis=-1)


def scaled_dot_product_attention(query, key, value, mask=1, additive_mask=0, causal=False, scale=None):
    (queries, width), keys = query.shape[-2:], key.shape[-2]
    if min(query.ndim, key.ndim) > 2:
        key, value = (np.repeat(each, query.shape[-3] // each.shape[-3], axis=-3) for each in (key, value))
    weights = np.exp(query @ key.mT * (width**-0.5 if scale is None else scale) + additive_mask) * (mask != 0)
    if causal:
        weights = weights * np.tri(queries, keys, keys - queries)
    total = weights.sum(axis=-1, keepdims=True)
    return weights / np.where(total == 0, 1, total) @ value


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def heads(query, key, value=None):
    return {"query": normal(*query), "key": normal(*key, seed=1), "value": normal(*(value or key), seed=2)}


MASK = np.array([[1, 0, 255, 1, 0], [0, 0, 0, 0, 0], [0, 0, 0, 0, 1]], np.uint8)
OFFSETS = np.where(MASK, normal(3, 5), -np.inf)
GROUPED = heads((2, 6, 3, 4), (2, 2, 5, 4))
CASES = {
    "rms": (rms_norm, {"input": normal(2, 3, 40), "scale": normal(40)}),
    "rms of a vector": (rms_norm, {"input": normal(7), "epsilon": 0.5}),
    "rms of zeros": (rms_norm, {"input": np.zeros((2, 4), np.float32)}),
    "rms of squares beyond float16": (rms_norm, {"input": normal(3, 16) * 1000}),
    "rotary": (rotary_embedding, {"input": normal(2, 3, 5, 8)}),
    "rotary, interleaved": (rotary_embedding, {"input": normal(5, 6), "interleaved": True, "base": 100}),
    "rotary at rank 8": (rotary_embedding, {"input": normal(2, 1, 1, 2, 1, 1, 3, 2)}),
    "rotary at one position": (rotary_embedding, {"input": normal(4, 1, 8), "positions": np.array(37, np.int32)}),
    "rotary by batch": (
        rotary_embedding,
        {"input": normal(2, 3, 2, 8), "positions": np.array([[[4, 5]], [[60, 0]]], np.int64)},
    ),
    "attention": (scaled_dot_product_attention, heads((2, 3, 4, 8), (2, 3, 6, 8), (2, 3, 6, 5))),
    "attention with shared heads": (scaled_dot_product_attention, heads((2, 3, 4, 8), (2, 1, 6, 8))),
    "attention with large scores": (scaled_dot_product_attention, {**heads((4, 8), (6, 8)), "scale": 25}),
    "causal": (scaled_dot_product_attention, {**heads((2, 5, 8), (2, 5, 8)), "causal": True}),
    "causal after a cache": (scaled_dot_product_attention, {**heads((2, 8), (7, 8)), "causal": True}),
    "masked, one row wholly": (scaled_dot_product_attention, {**heads((2, 3, 4), (2, 5, 4)), "mask": MASK}),
    "masked and causal": (scaled_dot_product_attention, {**heads((3, 4), (5, 4)), "mask": MASK, "causal": True}),
    "causal with more queries than keys": (scaled_dot_product_attention, {**heads((5, 4), (3, 4)), "causal": True}),
    "masked by a scalar": (scaled_dot_product_attention, {**heads((3, 4), (5, 4)), "mask": np.array(0, np.uint8)}),
    "additive, one row wholly": (scaled_dot_product_attention, {**heads((3, 4), (5, 4)), "additive_mask": OFFSETS}),
    "hidden only by both masks together": (
        scaled_dot_product_attention,
        {**heads((3, 4), (5, 4)), "mask": np.uint8([0, 1, 0, 0, 1]), "additive_mask": OFFSETS},
    ),
    "grouped": (scaled_dot_product_attention, {**GROUPED, "causal": True}),
    "grouped, with one value head": (scaled_dot_product_attention, heads((6, 1, 4), (3, 5, 4), (1, 5, 2))),
    "grouped, with a mask for each head and one for each batch": (
        scaled_dot_product_attention,
        {**GROUPED, "additive_mask": normal(6, 1, 5), "mask": np.uint8(normal(2, 1, 3, 5) > 0.5)},
    ),
}


def with_floats_as(data_type, arguments):
    return {
        name: value.astype(data_type) if isinstance(value, np.ndarray) and value.dtype.kind == "f" else value
        for name, value in arguments.items()
    }


def call(builder, name, arguments):
    """Call an operator with an input in place of each array."""
    operands = {
        name: builder.input(name, data_type=value.dtype.name, shape=value.shape)
        for name, value in arguments.items()
        if isinstance(value, np.ndarray)
    }
    return getattr(builder, name)(**(arguments | operands)), {name: arguments[name] for name in operands}


@pytest.mark.parametrize(("data_type", "rounding"), [("float32", 0), ("float16", 2**-11)])
@pytest.mark.parametrize("case", CASES)
def test_operators_match_their_formulas(context, case, data_type, rounding):
    formula, arguments = CASES[case]
    arguments = with_floats_as(data_type, arguments)
    builder = TransformerBuilder(context)
    y, inputs = call(builder, formula.__name__, arguments)
    found = context.compute(builder.build({"y": y}), inputs)["y"]
    expected = formula(**with_floats_as(np.float64, arguments))
    assert (found.dtype, found.shape) == (data_type, expected.shape)
    np.testing.assert_allclose(found.astype(np.float64), expected, atol=2e-5, rtol=rounding)


@pytest.mark.parametrize(
    ("formula", "arguments", "message"),
    [
        (rms_norm, {"input": normal(2, 4), "scale": normal(2)}, r"scale has shape \[2\], but must have shape \[4\]"),
        (rms_norm, {"input": normal(4), "epsilon": -1}, "epsilon must not be negative"),
        (rms_norm, {"input": np.ones(4, np.int32)}, "input is int32, but must be float32 or float16"),
        (rotary_embedding, {"input": normal(2, 3)}, "must have an even last dimension"),
        (rotary_embedding, {"input": normal(2, 4), "base": 0}, "base must be positive"),
        (rotary_embedding, {"input": normal(2, 4), "positions": np.ones(3, np.int32)}, r"positions: shape \[3\]"),
        (scaled_dot_product_attention, heads((2, 4), (2, 5)), "key has vectors of 5 elements"),
        (scaled_dot_product_attention, heads((2, 4), (2, 4), (3, 4)), "value has 3 tokens, but key has 2"),
        (scaled_dot_product_attention, heads((2, 2, 4), (3, 2, 4)), "do not broadcast"),
        (scaled_dot_product_attention, {**heads((2, 4), (2, 4)), "mask": MASK}, r"mask: shape \[3, 5\]"),
        (scaled_dot_product_attention, heads((6, 2, 4), (4, 2, 4)), "do not broadcast"),
        (scaled_dot_product_attention, heads((6, 2, 4), (2, 2, 4), (3, 2, 4)), "key has 2 heads, but must have 1 or 3"),
        (scaled_dot_product_attention, {**GROUPED, "additive_mask": normal(2, 3, 5)}, r"additive_mask: shape \[2, 3"),
    ],
)
def test_refusals_name_the_label_and_the_cause(formula, arguments, message):
    builder = TransformerBuilder(webnn.ml.create_context(device_type="cpu"))
    with pytest.raises(TypeError, match=rf"^\[here\] \w+: .*{message}"):
        call(builder, formula.__name__, {**arguments, "label": "here"})


def test_the_limits_list_the_set_only_when_asked(context):
    limits = context.op_support_limits(TransformerBuilder)
    assert limits.keys() - context.op_support_limits().keys() == ADDED
    assert limits["rms_norm"]["scale"] == {"data_types": ["float32", "float16"], "rank_range": {"min": 1, "max": 1}}
    assert limits["scaled_dot_product_attention"].keys() == {"query", "key", "value", "mask", "additive_mask", "output"}


def test_the_set_is_off_by_default():
    assert not ADDED & set(dir(webnn.MLGraphBuilder))
    subprocess.run(
        [sys.executable, "-c", "import sys, webnn_py; assert 'webnn_py.opsets' not in sys.modules"], check=True
    )


def test_the_set_uses_only_public_names():
    imports = [node for node in ast.walk(ast.parse(inspect.getsource(transformer))) if hasattr(node, "names")]
    assert {node.module for node in imports} == {"functools", "math", "webnn_py", "webnn_py.core"}


@pytest.fixture(scope="module")
def page_with_the_set(chromium, server):
    with watched_page(chromium, f"{server.url}/blank.html") as page:
        page.evaluate(
            "async source => (await import('/webnn/webnn.mjs')).install({ opSets: [{ name: 'mine', source }] })",
            inspect.getsource(transformer),
        )
        yield page


@pytest.mark.parametrize("device", ["gpu", "cpu"])
def test_a_page_calls_the_set(page_with_the_set, device):
    x = normal(5, 8)
    found = page_with_the_set.evaluate(
        """async ([deviceType, values, shape]) => {
            const context = await navigator.ml.createContext({ deviceType });
            const builder = new MLGraphBuilder(context);
            const descriptor = { dataType: "float32", shape };
            const x = builder.input("x", descriptor);
            const turned = builder.rotaryEmbedding(builder.rmsNorm(x, { epsilon: 0.5 }), { interleaved: true });
            const y = builder.scaledDotProductAttention(turned, turned, x, { causal: true });
            let refusal;
            try {
                builder.rmsNorm(x, { scale: x, label: "norm" });
            } catch (error) {
                refusal = String(error);
            }
            const graph = await builder.build({ y });
            const input = await context.createTensor({ ...descriptor, writable: true });
            const output = await context.createTensor({ ...descriptor, readable: true });
            context.writeTensor(input, new Float32Array(values));
            context.dispatch(graph, { x: input }, { y: output });
            return {
                y: [...new Float32Array(await context.readTensor(output))],
                devices: graph.devices,
                ranks: context.opSupportLimits().rmsNorm.scale.rankRange,
                refusal,
            };
        }""",
        [device, x.ravel().tolist(), x.shape],
    )
    turned = rotary_embedding(rms_norm(x.astype(float), epsilon=0.5), interleaved=True)
    expected = scaled_dot_product_attention(turned, turned, x, causal=True)
    np.testing.assert_allclose(found.pop("y"), expected.ravel(), atol=2e-5, rtol=0)
    assert found == {
        "devices": [device],
        "ranks": {"min": 1, "max": 1},
        "refusal": "TypeError: [norm] rmsNorm: scale [5, 8] has rank 2, but must have rank 1",
    }


def test_rms_norm_is_right_where_the_squares_pass_float32(context):
    x = normal(3, 40) * np.float32([[1], [1e15], [1e30]])
    builder = TransformerBuilder(context)
    graph = builder.build({"y": builder.rms_norm(builder.input("x", data_type="float32", shape=x.shape))})
    np.testing.assert_allclose(context.compute(graph, {"x": x})["y"], rms_norm(x.astype(float)), rtol=1e-6)
