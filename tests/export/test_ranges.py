"""Exports with ranges and states, beside onnxruntime and beside the same model run from Python."""

import json
import re
import shlex
import subprocess

import numpy as np
import onnx
import pytest
from safetensors.numpy import load_file

import webnn_py as webnn
from harness.fixtures import CHECKOUT
from harness.probe import run_node
from tests.export.network import FIRST, manifest_of, new_builder
from tests.export.steps import in_node, in_page
from tests.onnx.small_models import assert_same, normal, parse, reference
from webnn_py.cli import main
from webnn_py.onnx import load
from webnn_py.stored import format

pytestmark = pytest.mark.slow
each_device = pytest.mark.parametrize("device_type", ["cpu", "gpu"])

# It has no mask, so padding that could be seen would change its means.
POOLING = """(float[batch,length,128] x, float[batch,length,1] gate) => (float[batch,64] y, float[batch,length,64] z) {
    projected = MatMul(x, weight)
    z = Mul(projected, gate)
    y = ReduceMean<keepdims=0>(z, one)
}"""
# A merged decoder. `kept` is set by the first run, and is empty after that.
DECODER = """(int64[1,new] ids, float[1,past,4] cache, float[1,seen,4] memory, bool[1] again)
        => (float[1,4] y, float[1,?,4] present, float[?,?,4] kept, float[?,4] none) {
    [pick] rows = Gather(table, ids)
    present = Concat<axis=1>(cache, rows)
    kept, recalled = If(again) <
        then_branch = then () => (a, b) { a = Identity(nothing) b = ReduceSum<keepdims=0>(memory, one) },
        else_branch = else () => (c, d) { c = Neg(rows) d = ReduceMax<keepdims=0>(rows, one) }
    >
    total = ReduceSum<keepdims=0>(present, one)
    y = Add(total, recalled)
    none = Slice(y, one, one)
}"""
DECODER_STATE = {"present": "cache", "kept": "memory"}
ONE, TABLE = np.int64([1]), np.arange(20, dtype=np.float32).reshape(5, 4)


def exported(model, folder, options):
    onnx.save(model, path := folder.with_suffix(".onnx"))
    assert main(["export", str(path), str(folder), *shlex.split(options)]) == 0
    return folder


@pytest.fixture(scope="module")
def pooling(new_folder):
    model = parse(POOLING, weight=FIRST, one=ONE)
    return model, exported(model, new_folder(), "--dim batch=1..3 --dim length=1..40")


@pytest.fixture(scope="module")
def decoder(new_folder):
    model = parse(DECODER, table=TABLE, one=ONE, nothing=np.zeros((0, 1, 4), np.float32))
    options = "--dim new=1..4 --dim past=0..6 --dim seen=0..4 --state present=cache --state kept=memory"
    return model, exported(model, new_folder(), options)


def pooled(batch, length):
    return {"x": normal(batch, length, 128), "gate": normal(batch, length, 1)}


def tokens(*ids, again=True):
    return {"ids": np.int64([ids]), "again": np.array([again])}


@each_device
def test_one_export_runs_at_any_size_in_its_ranges(plain_page, pooling, device_type):
    model, folder = pooling
    steps = [pooled(*sizes) for sizes in [(2, 3), (1, 1), (3, 10), (3, 11), (2, 40), (1, 7), (3, 1), (2, 3)]]
    for found, inputs in zip(in_page(plain_page, folder, device_type, steps), steps, strict=True):
        assert_same(found, reference(model)(inputs))


def test_a_size_at_fault_is_named(pooling):
    steps = [pooled(1, 41), pooled(0, 2), pooled(2, 3) | {"gate": normal(2, 4, 1)}, pooled(2, 3) | {"x": normal(2, 3)}]
    assert in_node(pooling[1], steps) == [
        'TypeError: dimension "length" is 41 in input "x", but was exported for 1..40',
        'TypeError: dimension "batch" is 0 in input "x", but was exported for 1..3',
        'TypeError: dimension "length" is 4 in input "gate", but 3 in input "x"',
        'TypeError: input "x" must have the shape [batch, length, 128], not [2, 3]',
    ]


def test_the_weights_are_stored_and_repacked_once(pooling):
    (weights,) = pooling[1].glob("*.safetensors")
    assert [array.tobytes() for array in load_file(weights).values()] == [FIRST.tobytes()]
    for entry in manifest_of(pooling[1])["plans"]:
        plan = json.loads((pooling[1] / entry["file"]).read_text())
        sizes = [each["size"] for each in plan["weights"]] + [n for stage in plan["setup"] for n in stage["results"]]
        assert [sizes[number] for number in plan["kept"]].count(FIRST.nbytes) == 1


def test_only_the_plans_that_run_are_fetched_and_a_failed_fetch_loses_nothing(plain_page, pooling):
    script = """async (folder) => {
      const [graph, original, fetched] = [await (await import(`/${folder}/index.mjs`)).load(), fetch, []];
      const ones = (...shape) => ({ data: new Float32Array(shape.reduce((a, b) => a * b)), shape });
      const run = (length) => graph.run({ x: ones(1, length, 128), gate: ones(1, length, 1) });
      globalThis.fetch = () => Promise.reject(new Error("offline"));
      const failure = await run(3).catch(String);
      globalThis.fetch = (url, options) => fetched.push(url) && original(url, options);
      const shapes = [];
      for (const length of [3, 5, 30, 4]) shapes.push((await run(length)).z.shape[1]);
      const bare = await graph.run({ x: new Float32Array(128), gate: ones(1, 1, 1) }).catch(String);
      globalThis.fetch = original;
      graph.destroy();
      return [failure, fetched.length, shapes, bare, graph.dimensions.length, graph.outputs.z.shape];
    }"""
    failure, count, shapes, bare, *described = plain_page.evaluate(script, pooling[1].name)
    assert re.fullmatch("NetworkError: could not load .*/run-.*: offline", failure)
    assert (count, shapes, described) == (2, [3, 5, 30, 4], [{"low": 1, "high": 40}, ["batch", "length", 64]])
    assert bare.startswith('TypeError: input "x" is float32 [batch, length, 128], so it must be { data, shape }')


def test_gpu_buffers_need_room_for_the_live_elements_only(plain_page, pooling):
    script = """async ([folder, x, gate]) => {
      const device = await (await navigator.gpu.requestAdapter()).requestDevice();
      const graph = await (await import(`/${folder}/index.mjs`)).load({ device });
      const { STORAGE, COPY_SRC, COPY_DST, MAP_READ } = GPUBufferUsage;
      const data = device.createBuffer({ size: 4 * x.length, usage: STORAGE, mappedAtCreation: true });
      new Float32Array(data.getMappedRange()).set(x);
      data.unmap();
      const inputs = { x: { data, shape: [2, 3, 128] }, gate: { data: Float32Array.from(gate), shape: [2, 3, 1] } };
      const usage = STORAGE | COPY_SRC;
      const [z, small] = [4 * (2 * 3 * 64 + 1), 8].map((size) => device.createBuffer({ size, usage }));
      const outputs = await graph.run(inputs, { z });
      const copy = device.createBuffer({ size: z.size, usage: COPY_DST | MAP_READ });
      const encoder = device.createCommandEncoder();
      encoder.copyBufferToBuffer(z, 0, copy, 0, z.size);
      device.queue.submit([encoder.finish()]);
      await copy.mapAsync(GPUMapMode.READ);
      const refusal = await graph.run(inputs, { z: small }).catch(String);
      const results = [outputs.z.data === z, outputs.z.shape, refusal, [...new Float32Array(copy.getMappedRange())]];
      device.destroy();
      return results;
    }"""
    inputs = pooled(2, 3)
    *found, z = plain_page.evaluate(script, [pooling[1].name, *(each.ravel().tolist() for each in inputs.values())])
    assert found == [True, [2, 3, 64], 'TypeError: the buffer of output "z" has 8 bytes, but needs 1536']
    np.testing.assert_allclose(z, [*reference(pooling[0])(inputs)["z"].ravel(), 0], atol=1e-4)


# Each step, and the error that refuses it.
CONVERSATION = [
    (tokens(1, 2, again=False), None),
    (tokens(3), None),
    (tokens(0, 5), "node 'pick'"),
    (tokens(4, 0), None),
    ("reset", None),
    (tokens(9, again=False), "node 'pick'"),
    (tokens(4, again=False), None),
    (tokens(1, 1, 2), None),
    (tokens(2, again=False), None),
    (tokens(0), None),
]


@each_device
def test_states_go_as_they_do_in_python(plain_page, decoder, device_type):
    model = load(decoder[0], webnn.ml.create_context(device_type="cpu"), state=DECODER_STATE)
    outcomes = in_page(plain_page, decoder[1], device_type, [step for step, _ in CONVERSATION])
    for (step, error), outcome in zip(CONVERSATION, outcomes, strict=True):
        if step == "reset":
            model.reset()
        elif error:
            assert outcome.startswith(f"RangeError: {error}")
            with pytest.raises(ValueError, match=error):
                model.run(step)
        else:
            assert_same(outcome, model.run(step))
            assert outcome["none"].shape == (0, 4)


def test_a_full_cache_is_an_error_that_loses_nothing(decoder):
    steps = [tokens(1, 2, 3, again=False), tokens(1, 1), tokens(4, 4), tokens(2), tokens(0)]
    *_, refusal, last, again = in_node(decoder[1], steps)
    assert re.match('RangeError: state "cache" is full: .* dimension "past" to 7, but it has room for 6', refusal)
    assert again == refusal
    np.testing.assert_array_equal(last["y"], [TABLE[[1, 1, 2]].sum(0)])


def test_a_cache_that_attention_grows_takes_no_shorter_mask(tmp_path):
    text = """(float[1,1,8] x, int32[1,total] mask, float[1,1,past,8] past_k, float[1,1,past,8] past_v)
            => (float[1,1,8] y, float[1,1,total,8] new_k, float[1,1,total,8] new_v) {
        counted = ReduceSum<keepdims=0>(mask, one)
        last = Sub(counted, unit)
        size = Size(mask)
        length = Cast<to=6>(size)
        y, new_k, new_v = com.microsoft.GroupQueryAttention<num_heads=1, kv_num_heads=1>(
            x, x, x, past_k, past_v, last, length)
    }"""
    model = parse(text, one=ONE, unit=np.int32([1]))
    folder = exported(model, tmp_path / "out", "--dim past=0..9 --dim total=1..9 --state new_*=past_*")
    first, second = ({"x": normal(1, 1, 8) + total, "mask": np.ones((1, total), np.int32)} for total in (1, 2))
    _, refusal, found = in_node(folder, [first, first, second])
    assert refusal.endswith("total = 1, past = 1: total must count the cached tokens, past, and the new ones")
    assert_same(found, {"y": reference(model)(second | {"past_k": first["x"][None], "past_v": first["x"][None]})["y"]})


@each_device
def test_a_builder_exports_ranges_and_states(plain_page, new_folder, device_type):
    builder, folder = new_builder(), new_folder()
    x = builder.input("x", data_type="float32", shape=["batch", "new"])
    total = builder.input("total", data_type="float32", shape=["batch", "one"])
    history = builder.concat([builder.input("past", data_type="float32", shape=["batch", "length"]), x], 1)
    sums = total + builder.reduce_sum(x, axes=[1], keep_dimensions=True)
    builder.export(
        {"sums": sums, "history": history, "y": history / sums},
        folder,
        dims={"batch": (2, 3), "new": (2, 4), "one": 1, "length": (0, 8)},
        state={"sums": "total", "history": "past"},
    )
    first, second, third = normal(2, 3) + 9, normal(2, 2) + 9, normal(3, 2) + 9
    outcomes = in_page(
        plain_page, folder, device_type, [{"x": first}, {"x": third}, {"x": second}, "reset", {"x": third}]
    )
    assert outcomes[1].startswith('TypeError: dimension "batch" is 3 in input "x", but 2 in state "')
    for outcome, whole in zip(outcomes[::2], [first, np.hstack([first, second]), third], strict=True):
        assert_same(outcome, {"y": whole / whole.sum(1, keepdims=True)})


def test_a_buffer_that_webgpu_refuses_leaves_a_state_that_is_written_in_place(plain_page, new_folder):
    builder, folder = new_builder(), new_folder()
    rows = builder.input("rows", data_type="float32", shape=["count", 2])
    at = builder.input("at", data_type="int32", shape=["count", 1])
    table = builder.scatter_nd(builder.input("table", data_type="float32", shape=[3, 2]), at, rows)
    builder.export({"next": table, "y": -table}, folder, dims={"count": (1, 2)}, state={"next": "table"})
    script = """async (folder) => {
      const device = await (await navigator.gpu.requestAdapter()).requestDevice();
      const graph = await (await import(`/${folder}/index.mjs`)).load({ device });
      const [gone, sound] = [0, 1].map(() => device.createBuffer({ size: 24, usage: GPUBufferUsage.STORAGE }));
      gone.destroy();
      const put = (row, data, outputs) =>
        graph.run({ at: { data: Int32Array.of(row), shape: [1, 1] }, rows: { data, shape: [1, 2] } }, outputs);
      await put(0, Float32Array.of(1, 2));
      const refusals = [await put(1, gone).catch(String)];
      refusals.push(await put(0, Float32Array.of(7, 7), { y: gone }).catch(String));
      const { y } = await put(2, sound);
      device.destroy();
      return [refusals, [...y.data]];
    }"""
    refusals, y = plain_page.evaluate(script, folder.name)
    assert [refusal.startswith("OperationError: WebGPU refused") for refusal in refusals] == [True, True]
    assert y == [-1, -2, 0, 0, 0, 0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "dimension 'n' needs a size or a range"),
        ({"dims": {"n": 1, "m": 1}}, r"dims has 'm', but the inputs' named dimensions are \['n'\]"),
        ({"dims": {"n": (4, 2)}}, r"dimension 'n' must be within .* not 4\.\.2"),
        ({"dims": {"n": range(4)}}, "dimension 'n' needs a whole number, or a pair"),
        ({"dims": {"n": 2}, "state": {"x": "y"}}, "state must map outputs"),
        ({"dims": {"n": 2}, "state": {"y": "x"}}, r"output 'y' \(int32 \[2\]\) cannot be the state 'x'"),
    ],
)
def test_a_builders_bad_dims_or_state_are_named(tmp_path, options, message):
    builder = new_builder()
    y = builder.cast(builder.input("x", data_type="float32", shape=["n"]), "int32")
    with pytest.raises(TypeError, match=message):
        builder.export({"y": y}, tmp_path, **options)


def test_sizes_that_the_model_refuses_are_named(tmp_path, capsys):
    model = parse("(float[a] x, float[b] z) => (float[?] y) { [sum] y = Add(x, z) }")
    folder = exported(model, tmp_path / "out", "--dim a=2..8 --dim b=2..9")
    assert "the range of 'b' ends at 9, but the graph takes at most 8" in capsys.readouterr().err
    (refusal,) = in_node(folder, [{"x": normal(3), "z": normal(4)}])
    assert re.match("TypeError: the graph does not take a = 3, b = 4: .*'sum'", refusal, re.DOTALL)


def test_weights_are_split_into_files(plain_page, new_folder, monkeypatch):
    monkeypatch.setattr(format, "LARGEST_FILE", 5001)
    model = parse(POOLING, weight=FIRST, one=ONE)
    folder = exported(model, new_folder(), "--dim batch=1 --dim length=3")
    files = [folder / each["file"] for each in manifest_of(folder)["weights"]]
    assert (len(files), max(path.stat().st_size for path in files) <= 5001) == (7, True)
    assert b"".join(load_file(path)["0"].tobytes() for path in files) == FIRST.tobytes()
    for device_type in ("cpu", "gpu"):
        assert_same(in_page(plain_page, folder, device_type, [pooled(1, 3)])[0], reference(model)(pooled(1, 3)))


def test_the_types_know_which_inputs_are_open(decoder):
    (decoder[1] / "use.mts").write_text("""
      import { load } from "./index.mjs";
      const [graph, data, again] = [await load(), new BigInt64Array(1), new Uint8Array(1)];
      const y: Float32Array = (await graph.run({ ids: { data, shape: [1, 1] }, again })).y.data;
      graph.reset();
      // @ts-expect-error
      graph.run({ ids: data, again });
      // @ts-expect-error
      graph.outputs.present;
    """)
    options = {"strict": True, "noEmit": True, "module": "nodenext", "target": "es2022", "types": []}
    (decoder[1] / "tsconfig.json").write_text(json.dumps({"compilerOptions": options, "files": ["use.mts"]}))
    tsc = CHECKOUT / "js_shim/node_modules/.bin/tsc"
    assert subprocess.run([tsc], cwd=decoder[1], capture_output=True, text=True).stdout == ""


# For each recipe of the manual: a small model with the real one's names, a call, and its result.
RECIPES = {
    "Search": (
        """(int64[batch_size,sequence_length] input_ids, int64[batch_size,sequence_length] attention_mask,
            int64[batch_size,sequence_length] token_type_ids)
            => (float[batch_size,sequence_length,4] last_hidden_state) {
            last_hidden_state = Gather(table, input_ids)
        }""",
        "(await embed([[1, 3], [4]])).map((vector) => [...vector])",
        [[8, 9, 10, 11], [16, 17, 18, 19]],
    ),
    "Generation": (
        """(int64[batch_size,sequence_length] input_ids, int64[batch_size,total_sequence_length] attention_mask,
            int64[batch_size,sequence_length] position_ids, int64[batch_size,past_sequence_length] "past_key_values.0")
            => (float[batch_size,sequence_length,5] logits, int64[batch_size,?] "present.0") {
            "present.0" = Concat<axis=1>("past_key_values.0", input_ids)
            seen = Mul("present.0", attention_mask)
            sum = ReduceSum(seen, one)
            next = Add(sum, position_ids)
            token = Mod(next, five)
            logits = Gather(eye, token)
        }""",
        "[await generate([1, 2], 3), await generate([3], 1)]",
        [[4, 4, 4], [3]],
    ),
    "Streaming audio": (
        """(float[?,?] input, float[2,?,128] state, int64 sr) => (float[?,1] output, float[2,?,128] stateN) {
            level = ReduceMax(input, one)
            stateN = Add(state, level)
            shape = Div(sr, sr)
            shaped = Expand(shape, two)
            peak = ReduceMax(stateN)
            output = Reshape(peak, shaped)
        }""",
        "[await speechIn(new Float32Array(512).fill(3)), await speechIn(new Float32Array(512).fill(1))]",
        [3, 6],
    ),
}


@pytest.mark.parametrize("title", RECIPES)
def test_the_manuals_recipes(title, tmp_path):
    section = (CHECKOUT / "docs/export.md").read_text().partition(f"### {title}\n")[2]
    command, script = re.findall(r"```\w+\n(.*?)```", section, re.DOTALL)[:2]
    text, call, wanted = RECIPES[title]
    weights = {"table": TABLE, "one": ONE, "two": ONE * 2, "five": ONE * 5, "eye": np.eye(5, dtype=np.float32)}
    _, _, _, folder, options = command.replace("\\\n", "").split(maxsplit=4)
    (tmp_path / "site").mkdir()
    exported(parse(text, **weights), tmp_path / folder, options)
    assert run_node(f"{script}\nconsole.log(JSON.stringify({call}));", tmp_path / "site") == wanted
