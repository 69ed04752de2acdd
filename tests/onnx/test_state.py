"""States stay on the device, and give what onnxruntime gives when it is fed its own outputs."""

from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import numpy as np
import pytest

import webnn_py as webnn
from tests.graphs import context_on
from tests.onnx.small_models import assert_same, normal, parse, reference
from tests.onnx.test_decoders import MERGED
from webnn_py.onnx import load

STEPS = [3, 1, 1, 2, 1, 1]


def decoder(attention, groups, opset=21):
    total = "total" if attention == GROUPED else "1"
    cache = f"float[batch,{groups},old,8]"
    text = f"""
        (float[batch,new,32] q, float[batch,new,{8 * groups}] k, int64[batch,{total}] mask,
         {cache} pastk, {cache} pastv)
            => (float[] y, float[] presentk, float[] presentv) <int64[1] axes = {{1}}, int64 one = {{1}}> {{
            v = Neg(k)
            {attention}
        }}"""
    return parse(text, opset, heads=np.array([0, 0, 4, 8]))


PLAIN = """
    q4 = Reshape(q, heads)  k4 = Reshape(k, heads)  v4 = Reshape(v, heads)
    qt = Transpose<perm=[0,2,1,3]>(q4)  kt = Transpose<perm=[0,2,1,3]>(k4)  vt = Transpose<perm=[0,2,1,3]>(v4)
    presentk = Concat<axis=2>(pastk, kt)  presentv = Concat<axis=2>(pastv, vt)
    keys = Transpose<perm=[0,1,3,2]>(presentk)
    scores = MatMul(qt, keys)  weights = Softmax(scores)  y = MatMul(weights, presentv)"""
GROUPED = """
    count = ReduceSum<keepdims=0>(mask, axes)  last = Sub(count, one)  lasts = Cast<to=6>(last)
    shape = Shape(mask)  length = Gather(shape, one)  total = Cast<to=6>(length)
    y, presentk, presentv = com.microsoft.GroupQueryAttention<num_heads=4, kv_num_heads=2>(
        q, k, v, pastk, pastv, lasts, total)"""
RESULTS = "y, presentk, presentv ="
DECODERS = {
    "Concat": (PLAIN, 4),
    "Attention": (f'{RESULTS} Attention<q_num_heads=4, kv_num_heads=2, is_causal=1>(q, k, v, "", pastk, pastv)', 2, 23),
    "MultiHeadAttention": (
        f'{RESULTS} com.microsoft.MultiHeadAttention<num_heads=4, unidirectional=1>(q, k, v, "", "", "", pastk, pastv)',
        4,
    ),
    "GroupQueryAttention": (GROUPED, 2),
}


class Pair:
    """A model with states beside onnxruntime, which is handed its own."""

    def __init__(self, proto, context, state, **start):
        self.model, self._expected = load(proto, context, state=state), reference(proto)
        self._state, self._start, self._held = state, start, start

    def reset(self):
        self.model.reset()
        self._held = self._start

    def check(self, inputs):
        wanted = self._expected(inputs | self._held)
        states = {name: wanted.pop(output) for output, name in self._state.items()}
        self._held = self._held | {name: array for name, array in states.items() if array.size}
        assert_same(self.model.run(inputs), wanted)


def decoding(name, context, batch=1):
    groups = DECODERS[name][1]
    empty = normal(batch, groups, 0, 8)
    pair = Pair(decoder(*DECODERS[name]), context, {"presentk": "pastk", "presentv": "pastv"}, pastk=empty, pastv=empty)

    def step(new, total):
        mask = np.ones((batch, total if name.startswith("Group") else 1), np.int64)
        return {"q": normal(total, batch, new, 32)[0], "k": normal(total, batch, new, 8 * groups)[0], "mask": mask}

    return pair, step


def check_decoder(context, compiled, name):
    pair, step = decoding(name, context)
    for new, total in zip(STEPS, np.cumsum(STEPS).tolist(), strict=True):
        pair.check(step(new, total))
    assert [len(plan.in_place) for plan in compiled.plans] == [0, 2, 2]  # a prompt, one token, and several
    assert [len(trace.graph.attentions) for trace in compiled.traces[1:]] == [1, 1]


@pytest.mark.parametrize("name", DECODERS)
def test_a_cache_grows_in_place_under_fused_attention(compiled, name):
    check_decoder(context_on("numpy"), compiled, name)


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["wasm", "wgsl"])
@pytest.mark.parametrize("name", ["Concat", "GroupQueryAttention"])
def test_the_same_when_compiled(compiled, backend, name):
    check_decoder(context_on(backend), compiled, name)
    assert all(any("attention" in step.name for step in plan.plan.run.routine.steps) for plan in compiled.plans[1:])


# A block of GPT-2 as PyTorch traces it: the positions, the causal mask and every reshape come from shapes.
GPT2 = """
    (int64[batch,new] ids, int64[batch,total] mask, float[batch,2,old,8] pastk, float[batch,2,old,8] pastv)
        => (float[] logits, float[] presentk, float[] presentv)
        <int64 one = {1}, int64 two = {2}, int64[1] zero = {0}, int64[1] rest = {-1}, int64[1] width = {16},
         int64[1] third = {2}, int64[1] fourth = {3}, int64[2] head = {2, 8}, int64[2] middle = {1, 2},
         float half = {0.5}, float unit = {1}, float lowest = {-3e38}> {
        shape = Shape(ids)  count = Gather(shape, one)  past_shape = Shape(pastk)  held = Gather(past_shape, two)
        end = Add(count, held)  range = Range(held, end, one)  counts = Unsqueeze(count, zero)
        rows = Concat<axis=0>(rest, counts)  positions = Reshape(range, rows)
        words = Gather(wte, ids)  places = Gather(wpe, positions)  x = Add(words, places)
        flat_shape = Concat<axis=0>(rest, width)  flat = Reshape(x, flat_shape)  product = Gemm(flat, attn)
        wide = Concat<axis=0>(shape, rest)  qkv = Reshape(product, wide)  q, k, v = Split<axis=2, num_outputs=3>(qkv)
        heads = Concat<axis=0>(shape, head)  q4 = Reshape(q, heads)  k4 = Reshape(k, heads)  v4 = Reshape(v, heads)
        qt = Transpose<perm=[0,2,1,3]>(q4)  kt = Transpose<perm=[0,2,1,3]>(k4)  vt = Transpose<perm=[0,2,1,3]>(v4)
        presentk = Concat<axis=-2>(pastk, kt)  presentv = Concat<axis=-2>(pastv, vt)
        keys = Transpose<perm=[0,1,3,2]>(presentk)  raw = MatMul(qt, keys)
        value_shape = Shape(presentv)  depth = Gather(value_shape, fourth)  float_depth = Cast<to=1>(depth)
        root = Pow(float_depth, half)  scaled = Div(raw, root)
        length = Gather(value_shape, third)  first = Sub(length, counts)
        band = Slice(causal, first, length, third)  seen = Slice(band, zero, length, fourth)
        visible = Where(seen, scaled, lowest)
        flags = Unsqueeze(mask, middle)  kept = Cast<to=1>(flags)  dropped = Sub(unit, kept)
        penalty = Mul(dropped, lowest)  scores = Add(visible, penalty)  weights = Softmax(scores)
        mixed = MatMul(weights, presentv)  tokens = Transpose<perm=[0,2,1,3]>(mixed)  merged = Reshape(tokens, wide)
        table = Transpose(wte)  logits = MatMul(merged, table)
    }"""


def test_gpt2_compiles_for_a_prompt_and_for_a_token_and_a_full_cache_loses_nothing(compiled):
    weights = {"wte": normal(50, 16), "wpe": normal(40, 16), "attn": normal(16, 48) / 4}
    proto, empty = parse(GPT2, **weights, causal=np.tri(64, dtype=bool)[None, None]), normal(2, 2, 0, 8)
    pair = Pair(proto, context_on("numpy"), {"presentk": "pastk", "presentv": "pastv"}, pastk=empty, pastv=empty)

    def step(new, total):
        return {"ids": np.arange(total, total + 2 * new).reshape(2, new) % 50, "mask": np.ones((2, total), np.int64)}

    for new, total in [(5, 5), *((1, total) for total in range(6, 39))]:
        pair.check(step(new, total))
    assert [len(plan.in_place) for plan in compiled.plans] == [0, 2]
    assert [(len(trace.graph.attentions), trace.note.faults) for trace in compiled.traces[1:]] == [(1, {})]
    with pytest.raises(ValueError, match="what it indexes has 40 entries"):
        pair.model.run(step(3, 41))
    pair.check(step(2, 40))


def test_sequences_of_a_batch_have_their_own_lengths():
    pair, step = decoding("GroupQueryAttention", context_on("numpy"), batch=2)
    pair.check(step(4, 4))
    for total in (5, 6, 7):
        inputs = step(1, total)
        inputs["mask"][1, -2:] = 0
        pair.check(inputs)


@pytest.mark.parametrize("flag", [-9, 9])
def test_a_run_that_the_device_refuses_leaves_the_cache_as_it_was(each_context, flag):
    pair, step = decoding("GroupQueryAttention", each_context)
    pair.check(step(3, 3))
    with pytest.raises(ValueError, match="its index is out of range"):
        pair.model.run(step(1, 4) | {"mask": np.full((1, 4), flag)})
    pair.check(step(1, 4))


@pytest.mark.parametrize(("indices", "in_place"), [("Identity(at)", 1), ("Abs(at)", 0)])
def test_a_scatter_is_in_place_unless_the_device_may_refuse_it(compiled, indices, in_place):
    text = f"""(float[4,2] table, int64[1,1] at, float[1,2] row) => (float[] y, float[] next) {{
        i = {indices}  next = ScatterND(table, i, row)  y = Neg(next)
    }}"""
    pair = Pair(parse(text), context_on("numpy"), {"next": "table"}, table=np.zeros((4, 2), np.float32))
    for at in (3, 1):
        pair.check({"at": np.array([[at]]), "row": normal(at, 2)[:1]})
        with pytest.raises(ValueError, match="index"):
            pair.model.run({"at": [[4]], "row": [[7, 7]]})
    assert [len(plan.in_place) for plan in compiled.plans] == [in_place]


@pytest.mark.parametrize("call", ["run", "profile"])
def test_a_run_that_stops_while_it_writes_a_state_asks_for_a_reset(monkeypatch, call):
    text = """(float[2,1] table, int64[1,1] at, float[1,1] row) => (float[] y, float[] next) {
        next = ScatterND(table, at, row)  y = Neg(next)
    }"""
    model, feeds = load(parse(text), context_on("numpy"), state={"next": "table"}), {"at": [[1]], "row": [[7]]}
    model.run(feeds)
    with monkeypatch.context() as patch:
        patch.setattr(np, "setbufsize", Mock(side_effect=MemoryError))
        with pytest.raises(webnn.UnknownError, match="out of memory"):
            getattr(model, call)(feeds)
    with pytest.raises(webnn.InvalidStateError, match=r"call reset\(\)"):
        model.run(feeds)
    model.reset()
    assert model.run(feeds)["y"].tolist() == [[0], [-7]]


def test_a_merged_decoder_keeps_a_state_whose_output_is_empty():
    text = MERGED.replace("float[1,frames,40] heard,", "float[1,frames,40] heard, float[1,kept,40] memory,")
    text = text.replace("b_mixed = MatMul", "summary = ReduceMean(memory)  b_own = MatMul").replace(
        "unchanged = Constant", "b_mixed = Add(b_own, summary)  unchanged = Constant"
    )
    proto, empty = parse(text, table=normal(50, 40) / 4, projection=normal(40, 40) / 4), normal(1, 0, 40)
    pair = Pair(proto, context_on("numpy"), {"present": "past", "present_encoder": "memory"}, past=empty, memory=empty)
    for frames in (2, 5):
        for count, tokens in enumerate([[3, 1, 4], [15], [9], [2]]):
            pair.check(
                {"ids": np.array([tokens]), "heard": normal(1, frames, 40), "use_cache_branch": np.array([count > 0])}
            )
        pair.reset()


def recurrent(batch):
    return parse(
        f"(float[{batch},4] x, float[2,{batch},4] h) => (float[] y, float[] next) {{ next = Add(h, x)  y = Neg(next) }}"
    )


@pytest.mark.parametrize("batch", ["batch", "?"])
def test_a_state_starts_as_zeros_with_the_batch_of_the_inputs(context, batch):
    model = load(recurrent(batch), context, state={"next": "h"})
    assert (list(model.inputs), list(model.outputs)) == (["x"], ["y"])
    for size in (3, 1, 2):
        x = normal(size, 4)
        assert_same(model.run({"x": x}), {"y": -np.stack([x, x])})
        with pytest.raises(TypeError, match=rf"is 5 in input 'x', but {size} in the state 'h': call reset\(\)"):
            model.run({"x": normal(5, 4)})
        assert_same(model.run({"x": x}), {"y": -2 * np.stack([x, x])})
        model.reset()


def test_threads_take_turns_with_a_state(context):
    model = load(recurrent(1), context, state={"next": "h"})
    with ThreadPoolExecutor(4) as pool:
        counts = pool.map(lambda _: -model.run({"x": [[1, 1, 1, 1]]})["y"].max(), range(20))
        assert sorted(counts) == list(range(1, 21))


def test_a_state_survives_a_name_that_comes_to_have_two_sizes():
    text = """(float[n] a, float[n] b, float[old] past) => (float[] y, float[] present) {
        present = Concat<axis=0>(past, a)  y = Concat<axis=0>(present, b)
    }"""
    pair = Pair(parse(text), context_on("numpy"), {"present": "past"}, past=normal(0))
    for a, b in [(2, 2), (3, 4), (5, 5), (300, 2), (2, 2)]:
        pair.check({"a": normal(a), "b": normal(b)})


@pytest.mark.parametrize(
    ("state", "error", "message"),
    [
        (["next"], TypeError, "state must map"),
        ({"later": "h"}, ValueError, "'later' matches no output"),
        ({"ne*": "h*"}, ValueError, "'next' has no input 'hxt'"),
        ({"ne*": "h"}, ValueError, r"as many \*"),
        ({"next": "h", "y": "h"}, ValueError, "in two states"),
        ({"next": "x"}, ValueError, r"'next' \(float32 \[2, 1, 4\]\) cannot be the state 'x'"),
        ({"next": "h"}, TypeError, "'h' is a state, which the model keeps"),
    ],
)
def test_a_wrong_state_is_named(state, error, message):
    with pytest.raises(error, match=message):
        load(recurrent(1), context_on("numpy"), state=state).run({"h": normal(2, 1, 4)})
