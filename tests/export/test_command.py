"""`webnn-py export`, as a user runs it."""

import gzip
import subprocess
import sys
from base64 import b64decode

import numpy as np
import onnx
import pytest

from harness.fixtures import CHECKOUT
from harness.models import catalog
from harness.models.page import encoded
from tests.export.steps import in_node
from tests.onnx.small_models import parse
from webnn_py.cli import main
from webnn_py.cli.files import read_folder

LOOKUP = """(int64[batch,?] ids, bool[batch] keep, float[past] cache, float spare, float bias)
        => (float[batch,?] y, bool[batch] dropped) {
    picked = Gather(table, ids)
    y = Add(picked, bias)
    dropped = Not(keep)
}"""
SIZES = ["--dim", "batch=2", "--dim", "ids:1=2", "--dim=past=0"]


@pytest.fixture
def lookup(tmp_path):
    onnx.save(parse(LOOKUP, table=np.float32([10, 20, 30]), bias=np.array(1, np.float32)), tmp_path / "model.onnx")
    return tmp_path / "model.onnx"


@pytest.fixture
def refusal(tmp_path, capsys):
    """Runs the command, which must fail and write nothing, and gives its message."""

    def refusal(model, *options):
        assert main(["export", str(model), str(tmp_path / "out"), *options]) == 1
        assert not (tmp_path / "out").exists()
        return capsys.readouterr().err.removeprefix("webnn-py: ").strip()

    return refusal


def test_it_needs_no_gpu_no_program_and_no_network_and_its_folder_runs(lookup, plain_page, new_folder):
    alone = """if True:
        import sys
        def forbid(event, _):
            assert not event.startswith(("socket.", "subprocess.", "os.exec", "os.system")), event
        sys.addaudithook(forbid)
        sys.modules["wgpu"] = None
        from webnn_py.cli import main
        sys.exit(main())
    """
    folder = new_folder()
    subprocess.run([sys.executable, "-c", alone, "export", lookup, folder, *SIZES], cwd=CHECKOUT, check=True)
    script = """async ([folder, deviceType]) => {
      const graph = await (await import(`/${folder}/index.mjs`)).load({ deviceType });
      const ignored = { cache: new Float32Array(), spare: Float32Array.of(1) };
      const ids = BigInt64Array.of(2n, 0n, 1n, -1n);
      const { y, dropped } = await graph.run({ ids, keep: Uint8Array.of(1, 0), ...ignored });
      graph.destroy();
      return [graph.inputs.ids.shape, [...y], [...dropped]];
    }"""
    for device_type in ("cpu", "gpu"):
        assert plain_page.evaluate(script, [folder.name, device_type]) == [[2, 2], [31, 11, 21, 31], [0, 1]]


def test_an_index_past_its_table_rejects_the_run_and_no_other(plain_page, new_folder, tmp_path):
    text = "(int32[2] ids) => (float[2] y) { [pick] y = Gather(table, ids) }"
    onnx.save(parse(text, table=np.float32([10, 20, 30])), tmp_path / "model.onnx")
    folder = new_folder()
    assert main(["export", str(tmp_path / "model.onnx"), str(folder)]) == 0
    assert "index check" not in (folder / "index.d.mts").read_text()
    script = """async ([folder, place]) => {
      const device = place === "buffer" ? await (await navigator.gpu.requestAdapter()).requestDevice() : undefined;
      const graph = await (await import(`/${folder}/index.mjs`)).load(device ? { device } : { deviceType: place });
      const kept = device && { y: device.createBuffer({ size: 8, usage: GPUBufferUsage.STORAGE }) };
      const runs = [[0, 3], [2, -3], [-4, 0]].map((ids) => graph.run({ ids: Int32Array.from(ids) }, kept));
      const outcomes = await Promise.all(runs.map((run) => run.then(Object.keys, String)));
      graph.destroy();
      device?.destroy();
      return [Object.keys(graph.outputs), ...outcomes];
    }"""
    error = "RangeError: node 'pick': its index is out of range: what it indexes has 3 entries"
    for place in ("cpu", "gpu", "buffer"):
        assert plain_page.evaluate(script, [folder.name, place]) == [["y"], error, ["y"], error]


@pytest.mark.parametrize("name", ["None", "-1", "size"])
def test_any_axis_goes_by_its_place(name, tmp_path, refusal):
    model = parse("(float[a,3,a,a] x) => (float[] y) { y = Relu(x) }")
    for axis in (0, 2, 3):
        model.graph.input[0].type.tensor_type.shape.dim[axis].dim_param = name
    onnx.save(model, path := tmp_path / "model.onnx")
    assert refusal(path).endswith("add --dim x:0=SIZE --dim x:2=SIZE --dim x:3=SIZE")
    assert refusal(path, f"--dim={name}=1", "--dim", "x:1=4") == "the model fixes 'x:1' at 3, so it cannot be 4"
    options = [f"--dim={name}=1", "--dim", "x:1=3", "--dim", "x:2=48", "--dim", "x:3=5"]
    assert main(["export", str(path), str(tmp_path / "out"), *options]) == 0
    assert "float32 [1, 3, 48, 5]" in (tmp_path / "out/index.d.mts").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (SIZES[2:], "the model leaves 'batch' open: add --dim batch=SIZE"),
        (SIZES[:2], "the model leaves 'ids:1', 'past' open: add --dim ids:1=SIZE --dim past=SIZE"),
        (["--dim=bacth=1"], "the model's inputs have no open dimension 'bacth', only 'batch', 'ids:1', 'past'"),
        ([*SIZES, "--dim=batch=3"], "--dim gives 'batch' two sizes, 2 and 3"),
        (["--dim=batch=0", *SIZES[2:]], "all of the outputs are empty, so there is nothing to compute"),
        (["--dim=batch=3..2", *SIZES[2:]], "dimension 'batch' must be within 0..2147483647, with its least size first"),
        ([*SIZES, "--value=kep=1"], "the model has no input 'kep'"),
        ([*SIZES, "--outputs", "z"], "'z'"),
        ([*SIZES, "--state=y=cash"], "state 'y' has no input 'cash'"),
        ([f"--dim=batch={2**40}", *SIZES[2:]], "1099511627776"),
    ],
)
def test_a_dimension_at_fault_is_named(lookup, refusal, options, message):
    assert message in refusal(lookup, *options)


@pytest.mark.parametrize("text", ["batch", "=1", "batch=", "batch=-1", "batch=1.5", "a=1,b", "a=1..", "a=1...2"])
def test_a_malformed_dim_gets_an_example(lookup, tmp_path, capsys, text):
    with pytest.raises(SystemExit):
        main(["export", str(lookup), str(tmp_path / "out"), "--dim", text])
    assert f"{text!r} is not a name and a whole number, as in batch_size=1" in capsys.readouterr().err


def test_a_bad_file_is_refused_with_the_reason(lookup, refusal):
    contents = {"is truncated": lookup.read_bytes()[:99], "is empty": b"", "is an HTML page": b"<!doctype html>"}
    for reason, data in contents.items():
        lookup.write_bytes(data)
        assert refusal(lookup).startswith(f"{lookup} {reason}")
    assert "No such file or directory" in refusal(lookup.with_name("absent.onnx"))
    assert "needs config.json and onnx" in refusal(lookup.parent)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("(float[2] x) => (int64[1,?] y) { y = NonZero(x) }", "node 'y' (NonZero)"),
        ("(float[] x) => (float[] y) { y = Relu(x) }", "input 'x' declares no shape"),
        ("(float[4] x, int64[2] to) => (float[?,?] y) { y = Reshape(x, to) }", "node 'y' (Reshape)"),
        ("(float[4] x, int64[2] to) => (float[?,?] y) { y = Reshape(x, to) }", "input 'to': add --value to=VALUE"),
    ],
)
def test_a_model_with_no_static_graph_is_refused(tmp_path, refusal, text, reason):
    onnx.save(parse(text), tmp_path / "model.onnx")
    assert reason in refusal(tmp_path / "model.onnx")


def test_values_and_outputs_prune_a_model(tmp_path):
    text = """(float[4] x, int64[2] to, bool[1] flip, float[n] z) => (float[?,?] y, int64[1,?] places) {
        signed = If(flip) <then_branch = t () => (a) { a = Neg(x) }, else_branch = e () => (b) { b = Relu(x) }>
        y = Reshape(signed, to)
        places = NonZero(z)
    }"""
    onnx.save(parse(text), tmp_path / "model.onnx")
    options = ["--value=to=[2,-1]", "--value=flip=true", "--outputs", "y", "--dim=n=1"]
    assert main(["export", str(tmp_path / "model.onnx"), str(tmp_path / "out"), *options]) == 0
    (outputs,) = in_node(tmp_path / "out", [{"x": np.float32([1, 2, 3, 4])}])
    assert {name: array.tolist() for name, array in outputs.items()} == {"y": [[-1, -2], [-3, -4]]}


def test_a_failure_leaves_the_old_export(lookup, tmp_path):
    command = ["export", str(lookup), str(tmp_path / "out")]
    assert main([*command, *SIZES]) == 0
    before = read_folder(tmp_path / "out")
    assert main(command) == 1
    assert read_folder(tmp_path / "out") == before


def test_it_says_which_devices_are_left_out(tmp_path, capsys):
    onnx.save(parse("(float[n] x) => (float[n] y) { y = Relu(x) }"), tmp_path / "model.onnx")
    assert main(["export", str(tmp_path / "model.onnx"), str(tmp_path / "out"), f"--dim=n={2**26 + 4}"]) == 0
    assert capsys.readouterr().err.startswith("webnn-py: the export will not run on every wgsl-hardware device")


@pytest.mark.slow
def test_minilm_agrees_with_onnxruntime_and_takes_under_100_kb_beside_its_weights(plain_page, new_folder):
    model, folder = catalog.minilm(length=32), new_folder()
    options = [f"--dim={name}={size}" for name, size in model.free_dimensions]
    assert main(["export", str(model.onnx), str(folder), *options]) == 0
    script = """async ([folder, deviceType, given]) => {
      const graph = await (await import(`/${folder}/index.mjs`)).load({ deviceType });
      const decoded = ([name, { base64 }]) => [name, new BigInt64Array(Uint8Array.fromBase64(base64).buffer)];
      const outputs = await graph.run(Object.fromEntries(Object.entries(given).map(decoded)));
      graph.destroy();
      return [graph.backendInfo.backend, new Uint8Array(outputs.last_hidden_state.buffer).toBase64()];
    }"""
    expected = catalog.reference(model.onnx, model.inputs)["last_hidden_state"].ravel()
    for device_type, backend in {"cpu": "wasm", "gpu": "wgsl"}.items():
        used, data = plain_page.evaluate(script, [folder.name, device_type, encoded(model.inputs)])
        assert used == backend
        np.testing.assert_allclose(np.frombuffer(b64decode(data), np.float32), expected, atol=1e-4)
    scripts, plans = (
        [len(gzip.compress(path.read_bytes())) for path in folder.glob(g)] for g in ("*.mjs", "[!.]*.json")
    )
    assert sum(scripts) + max(plans) < 100_000
