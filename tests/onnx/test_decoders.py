"""The structures in which Optimum and onnxruntime-genai write a decoder, run for several steps."""

import numpy as np
import pytest

from tests.onnx.small_models import assert_same, integers, normal, one_node, parse, reference
from webnn_py import NotSupportedError
from webnn_py.onnx import load


def attend(name, past):
    """One branch of a merged decoder: a causal mask made from shapes, and weights from the outer graph."""
    return f"""
        {name}_new = MatMul(embedded, projection)
        {name}_cache = Concat<axis=1>({past} {name}_new)
        {name}_keys = Transpose<perm=[0,2,1]>({name}_cache)
        {name}_scores = MatMul(embedded, {name}_keys)
        {name}_shape = Shape({name}_scores)
        {name}_shape_tail = Shape<start=1>({name}_scores)
        {name}_queries, {name}_total = Split<num_outputs=2>({name}_shape_tail)
        {name}_behind = Sub({name}_total, {name}_queries)
        {name}_ones = ConstantOfShape<value=bool[1] {{1}}>({name}_shape)
        {name}_seen = Trilu<upper=0>({name}_ones, {name}_behind)
        {name}_masked = Where({name}_seen, {name}_scores, lowest)
        {name}_weights = Softmax({name}_masked)
        {name}_mixed = MatMul({name}_weights, {name}_cache)"""


MERGED = f"""
    (int64[1,new] ids, float[1,old,40] past, float[1,frames,40] heard, bool[1] use_cache_branch)
        => (float[] y, float[] present, float[] present_encoder) <float lowest = {{-3e38}}> {{
        embedded = Gather(table, ids)
        y, present, present_encoder = If(use_cache_branch) <
            then_branch = later () => (float[] b_mixed, float[] b_cache, float[] unchanged) {{
                {attend("b", "past,")}
                unchanged = Constant<value=float[0,1,40] {{}}>()
            }},
            else_branch = first () => (float[] a_mixed, float[] a_cache, float[] encoded) {{
                {attend("a", "")}
                encoded = MatMul(heard, projection)
            }}
        >
    }}"""


@pytest.mark.parametrize("unused", [0, 1])
def test_a_merged_decoder_changes_branch_after_its_prompt(context, unused):
    proto = parse(MERGED, table=normal(50, 40) / 4, projection=normal(40, 40) / 4)
    model, expected, past = load(proto, context), reference(proto), normal(1, unused, 40)
    for tokens, cached in [([3, 1, 4], False), ([15], True), ([9, 2], True), ([6], False), ([5], True)]:
        inputs = {"ids": np.array([tokens]), "past": past, "heard": normal(1, 2, 40)}
        inputs["use_cache_branch"] = np.array([cached])
        outputs = model.run(inputs)
        assert_same(outputs, expected(inputs))
        past = outputs["present"]


def generator(attention):
    """The lengths come from the mask, and a long sequence takes other rotary caches, as Phi's does."""
    graph = f"""
        (float[1,new,16] x, int64[1,total] mask, float[1,1,old,16] past_key, float[1,1,old,16] past_value)
            => (float[] y, float[] key, float[] value)
            <int64[1] axes = {{1}}, int64 one = {{1}}, int64 short = {{4}}, int64[3] parts = {{32, 16, 16}},
             int64[3] heads = {{1, -1, 16}}, int64[3] tokens = {{1, -1, 32}}> {{
            count = ReduceSum(mask, axes)
            last = Sub(count, one)
            lasts = Cast<to=6>(last)
            shape = Shape(mask)
            length = Gather(shape, one)
            total = Cast<to=6>(length)
            long = Greater(length, short)
            cos, sin = If(long) <
                then_branch = far () => (float[] a, float[] b) {{ a = Cos(slow) b = Sin(slow) }},
                else_branch = near () => (float[] c, float[] d) {{ c = Cos(fast) d = Sin(fast) }}
            >
            projected = com.microsoft.MatMulNBits<K=16, N=64, block_size=16>(x, steps, scales)
            q, k, v = Split<axis=2>(projected, parts)
            {attention}
        }}"""
    weights = {"steps": integers(np.uint8, 64, 1, 8), "scales": normal(64) / 30, "fast": normal(9, 8)}
    return parse(graph, **weights, slow=normal(20, 8), q_scale=normal(2, 16)[0], k_scale=normal(16))


ATTENTION = "y, key, value = com.microsoft.GroupQueryAttention<num_heads=2, kv_num_heads=1, do_rotary=1{}>({})"
CACHES = "v, past_key, past_value, lasts, total, cos, sin"
SEPARATE_NORMS = """
    q_heads = Reshape(q, heads)
    q_normal = SimplifiedLayerNormalization<epsilon={}>(q_heads, q_scale)
    queries = Reshape(q_normal, tokens)
    keys = SimplifiedLayerNormalization<epsilon={}>(k, k_scale)
""" + ATTENTION.format("", f"queries, keys, {CACHES}")


@pytest.mark.parametrize(
    ("attributes", "epsilons"),
    [
        (None, (1e-6, 1e-6)),
        ("", (1e-6, 1e-6)),
        (", qk_norm_epsilon=0.5, k_norm_epsilon=0.1", (0.5, 0.1)),
        (", qk_norm_epsilon=0.5, q_norm_epsilon=0.1", (0.1, 0.5)),
    ],
)
def test_a_cache_grows_from_empty_with_the_norms_apart_or_fused(context, attributes, epsilons):
    """onnxruntime's CPU provider lacks the fused norms, so it always runs the nodes that they replace."""
    apart = generator(SEPARATE_NORMS.format(*(f"{epsilon:f}" for epsilon in epsilons)))
    fused = generator(ATTENTION.format(attributes or "", f'q, k, {CACHES}, "", "", "", "", "", q_scale, k_scale'))
    model, expected = load(apart if attributes is None else fused, context), reference(apart)
    key = value = normal(1, 1, 0, 16)
    for count in (3, 1, 1, 2):
        mask = np.ones((1, key.shape[2] + count), np.int64)
        inputs = {"x": normal(1, count, 16), "mask": mask, "past_key": key, "past_value": value}
        outputs = model.run(inputs)
        assert_same(outputs, expected(inputs))
        key, value = outputs["key"], outputs["value"]


@pytest.mark.parametrize("dtype", ["int32", "uint8", "int64"])
def test_an_attention_mask_of_integers_is_named(context, dtype):
    model, inputs = one_node("Attention", *normal(3, 1, 2, 3, 4), np.ones((3, 3), dtype), opset=23)
    with pytest.raises(NotSupportedError, match=f"its mask is {dtype}: cast it to bool"):
        load(model, context).run(inputs)
