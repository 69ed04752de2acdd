"""What `builder.export` writes, and what it leaves alone."""

import gzip
import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

import webnn_py as webnn
from tests.export.network import FIRST, SECOND, export_network, manifest_of, network, new_builder
from webnn_py.cli.files import read_folder
from webnn_py.folders import write_folder

COMPATIBILITY_MODE = {
    "maxBufferSize": 2**28,
    "maxStorageBufferBindingSize": 2**27,
    "maxStorageBuffersPerShaderStage": 8,
    "maxComputeInvocationsPerWorkgroup": 128,
    "maxComputeWorkgroupSizeX": 128,
    "maxComputeWorkgroupStorageSize": 2**14,
    "maxComputeWorkgroupsPerDimension": 65535,
}


def weights_of(folder):
    (path,) = folder.glob("*.safetensors")
    return sorted(array.tobytes() for array in load_file(path).values())


def test_any_context_writes_the_same_files_and_starts_no_program(context, model, tmp_path, monkeypatch):
    monkeypatch.delattr(subprocess, "Popen")
    builder = webnn.MLGraphBuilder(context)
    builder.export(network(builder), str(tmp_path))
    assert read_folder(tmp_path) == read_folder(model)
    assert weights_of(tmp_path) == sorted([FIRST.tobytes(), SECOND.tobytes()])


def test_each_distinct_weight_is_written_once_and_an_unused_one_not_at_all(context, tmp_path):
    builder, small = webnn.MLGraphBuilder(context), np.float32([[1] * 64] * 2)
    builder.constant(SECOND)
    tensor = context.create_constant_tensor(FIRST)
    parts = [builder.constant(each) for each in (FIRST, FIRST.copy(), tensor, small, small)]
    builder.export({"y": builder.concat([builder.input("x", data_type="float32", shape=[1, 64]), *parts], 0)}, tmp_path)
    assert weights_of(tmp_path) == sorted([FIRST.tobytes(), small.tobytes()])


def test_the_least_device_of_each_kind_has_a_plan(tmp_path):
    builder = new_builder()
    x = builder.input("x", data_type="float32", shape=[2048, 2048])
    builder.export({"y": builder.softmax(builder.matmul(x, x), 0)}, tmp_path)
    plans = manifest_of(tmp_path)["plans"]
    assert max(plan["needs"].get("maxComputeInvocationsPerWorkgroup", 0) for plan in plans) == 256
    least = {plan["kind"]: plan["needs"] for plan in plans}
    assert least.pop("wasm") == {"relaxedSimd": 0}
    assert least.keys() == {"wgsl-hardware", "wgsl-software"}
    assert all(needs[name] <= most for needs in least.values() for name, most in COMPATIBILITY_MODE.items())


def test_a_long_run_is_stored_with_its_cuts_into_submits(tmp_path):
    builder = new_builder()
    x = builder.input("x", data_type="float32", shape=[2048, 2048])
    builder.export({"y": x @ x @ x @ x}, tmp_path)
    runs = [json.loads(path.read_text())["cases"][0]["runs"][0] for path in tmp_path.glob("wgsl-*.json")]
    assert {sum(step["submits"] for step in run["steps"]) >= 2 for run in runs} == {True}


def test_a_graph_past_the_default_limits_is_exported_for_the_devices_that_can_run_it(tmp_path):
    builder = new_builder()
    y = builder.relu(builder.input("x", data_type="float32", shape=[2**26 + 4]), label="wide")
    with pytest.warns(RuntimeWarning, match=r"not run on every wgsl-\w+ device: \[wide\] relu: .* 268435472 bytes"):
        builder.export({"y": y}, tmp_path)
    assert {plan["needs"].get("maxBufferSize") for plan in manifest_of(tmp_path)["plans"]} == {2**28 + 16, None}


def test_the_scripts_are_small(model):
    assert sum(len(gzip.compress(path.read_bytes())) for path in model.glob("*.mjs")) < 30_000


def test_it_uses_the_builder_up_unless_it_fails(tmp_path):
    builder = new_builder()
    outputs = network(builder)
    (tmp_path / "file").touch()
    with pytest.raises(TypeError, match="export: outputs must map"):
        builder.export({}, tmp_path)
    with pytest.raises(TypeError, match="which must be an output, and an int32 scalar"):
        builder.export(outputs, tmp_path, errors=dict.fromkeys(outputs, ("it failed",)))
    with pytest.raises(NotADirectoryError, match="is a file, not a folder"):
        builder.export(outputs, tmp_path / "file")
    builder.export(outputs, tmp_path)
    with pytest.raises(webnn.InvalidStateError, match="already built"):
        builder.build(outputs)


def test_a_new_export_keeps_the_last_ones_files_a_bundle_and_the_users_files(tmp_path):
    others = {"webnn.js": b"a bundle", "index.html": b"mine"}
    write_folder(tmp_path / "site", {"webnn.js": others["webnn.js"]})
    (tmp_path / "site/index.html").write_bytes(others["index.html"])
    for scale in (1, 2, 3, 3):
        export_network(tmp_path / "site", scale=scale)
    export_network(tmp_path / "last", scale=2)
    export_network(tmp_path / "fresh", scale=3)
    assert read_folder(tmp_path / "site") == read_folder(tmp_path / "last") | read_folder(tmp_path / "fresh") | others


def test_the_users_own_index_is_not_overwritten(tmp_path):
    (tmp_path / "index.mjs").write_text("mine")
    with pytest.raises(FileExistsError, match=r"refusing to overwrite .* index\.mjs"):
        export_network(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["index.mjs"]


def test_a_full_disk_leaves_the_old_export_whole(tmp_path, monkeypatch):
    export_network(tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    write = Path.write_bytes

    def write_all_but_the_index(path, data):
        if b"const MANIFEST" in data:
            raise OSError("no space left on device")
        write(path, data)

    monkeypatch.setattr(Path, "write_bytes", write_all_but_the_index)
    with pytest.raises(OSError, match="no space"):
        export_network(tmp_path, scale=2)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_the_network_of_these_tests_has_set_up_stages(model):
    plans = [json.loads(path.read_text()) for path in model.glob("wgsl-*.json")]
    assert plans
    assert all(plan["setup"] for plan in plans)
