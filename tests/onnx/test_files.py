"""Every form of a model loads alike, and a file that is no model gets an error that says why."""

import gzip
import hashlib
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from huggingface_hub import constants, file_download, hf_hub_download

import webnn_py as webnn
from tests.onnx.small_models import assert_same, normal, parse
from webnn_py.cli.server import StaticServer
from webnn_py.onnx import load

POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"a" * 64 + b"\nsize 90387606\n"
PAGE = b"\n<!DOCTYPE html>\n<html><head><title>404 Not Found</title></head><body>Entry not found</body></html>"
X, WEIGHT = normal(2, 40), normal(40, 40)


@pytest.fixture
def device_type():
    return "cpu"


@pytest.fixture
def model():
    return parse("(float[N,40] x) => (float[N,40] y) { y = MatMul(x, w) }", w=WEIGHT)


@pytest.fixture
def split(model, tmp_path):
    """The path of the model, saved with its weight in weights.bin."""
    path = tmp_path / "modèle 1/model.onnx"
    path.parent.mkdir()
    onnx.save(model, path, save_as_external_data=True, location="weights.bin")
    return path


def assert_works(source, context):
    assert_same(load(source, context).run({"x": X}), {"y": X @ WEIGHT})


def relocate(path, location):
    model = onnx.load(path, load_external_data=False)
    next(entry for entry in model.graph.initializer[0].external_data if entry.key == "location").value = location
    path.write_bytes(model.SerializeToString())


def test_a_path_bytes_and_a_proto_load_alike(model, tmp_path, context):
    data, path = model.SerializeToString(), tmp_path / "model.json"  # The name says nothing of the format.
    path.write_bytes(data)
    for source in (path, str(path), data, bytearray(data), model):
        assert_works(source, context)
    assert model.SerializeToString() == data


def test_the_context_is_optional(model):
    assert_works(model, None)
    with pytest.raises(TypeError, match="context must be an MLContext, not str"):
        load(model, "gpu")


def test_nodes_out_of_order_local_functions_and_the_long_name_of_the_domain(context):
    model = parse(
        """(float[2] x) => (float[2] y) { y = local.Twice(z) z = Neg(x) }
        <domain: "local", opset_import: ["": 21]> Twice (a) => (b) { b = Add(a, a) }"""
    )
    model.opset_import.append(onnx.helper.make_opsetid("local", 1))
    assert load(model, context).run({"x": [1, 2]})["y"].tolist() == [-2, -4]
    model = parse("(float[2] x) => (float[2] y) { y = Neg(x) }")
    model.opset_import[0].domain = model.graph.node[0].domain = "ai.onnx"
    assert load(model, context).run({"x": [1, 2]})["y"].tolist() == [-1, -2]


def test_every_truncation_is_refused(context):
    model = parse("(float[2] x) => (float[2] y) { y = Add(x, w) }", w=normal(2))
    del model.opset_import[1]
    data = model.SerializeToString()
    for length in range(1, len(data)):
        with pytest.raises(ValueError, match="truncated"):
            load(data[:length], context)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (POINTER, "a Git LFS pointer"),
        (PAGE, "an HTML page"),
        (b"PK\x03\x04" + bytes(40), "a zip archive"),
        (gzip.compress(b"model", mtime=0), "compressed with gzip"),
        (b'{"error": "Invalid username or password."}', "truncated, or is no ONNX model"),
    ],
)
def test_another_kind_of_file_is_named(data, cause, tmp_path, context):
    (tmp_path / "model.onnx").write_bytes(data)
    with pytest.raises(ValueError, match=f"model.onnx is {cause}"):
        load(tmp_path / "model.onnx", context)


def test_a_missing_model_and_a_missing_value(tmp_path, context):
    with pytest.raises(FileNotFoundError, match="absent"):
        load(tmp_path / "absent.onnx", context)
    with pytest.raises(ValueError, match=r"nothing in it produces \['w'\]"):
        load(parse("(float[2] x) => (float[2] y) { y = Add(x, w) }"), context)


def test_external_data_is_found_from_any_working_folder(split, context, monkeypatch):
    assert_works(split, context)
    monkeypatch.chdir(split.parent)
    assert_works("model.onnx", context)


def through_the_hub(file, cache, shared):
    """Have huggingface_hub download a file from a stand-in. One that Xet holds goes into the cache's shared store."""
    digest = hashlib.sha256(file.read_bytes()).hexdigest()
    headers = {"X-Repo-Commit": "c" * 40, "X-Linked-Etag": digest}
    headers |= {"X-Xet-Hash": digest, "X-Xet-Refresh-Route": "/token"} if shared else {}
    hub = StaticServer({"/owner/model/resolve/main/onnx": file.parent}, headers=headers)
    with hub, pytest.MonkeyPatch.context() as patch:
        # Only the transfer by Xet's protocol is replaced.
        patch.setattr(file_download, "xet_get", lambda incomplete_path, **_: shutil.copy(file, incomplete_path))
        patch.setattr(constants, "HF_HUB_DISABLE_XET", False)
        patch.setattr(constants, "HF_HUB_OFFLINE", False)
        patch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)  # which would ask the real hub
        path = Path(hf_hub_download("owner/model", f"onnx/{file.name}", cache_dir=cache, endpoint=hub.url, token=False))
    assert path.resolve().is_relative_to(cache / "blobs") == shared
    return path


@pytest.mark.parametrize("shared_model", [False, True])
@pytest.mark.parametrize("shared_data", [False, True])
def test_external_data_in_the_hubs_cache(split, tmp_path, context, shared_model, shared_data):
    through_the_hub(split.with_name("weights.bin"), tmp_path / "cache", shared_data)
    assert_works(through_the_hub(split, tmp_path / "cache", shared_model), context)


@pytest.mark.parametrize("target", ["cache/token", "another cache/blobs/ab/abcd"])
def test_a_link_in_the_hubs_cache_leads_only_to_its_blobs(split, tmp_path, context, target):
    path, outside = through_the_hub(split, tmp_path / "cache", shared=True), tmp_path / target
    outside.parent.mkdir(parents=True, exist_ok=True)
    path.with_name("weights.bin").symlink_to(split.with_name("weights.bin").rename(outside))
    with pytest.raises(ValueError, match="outside its own folder"):
        load(path, context)


def test_a_data_file_with_a_second_hard_link(split, tmp_path, context):
    (tmp_path / "backup").hardlink_to(split.with_name("weights.bin"))
    assert_works(split, context)


def test_tensors_share_a_data_file(tmp_path, context):
    model = parse("(float[N,40] x) => (float[N,40] y) { z = MatMul(x, v) y = MatMul(z, w) }", v=-WEIGHT, w=WEIGHT)
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True)
    assert_same(load(tmp_path / "model.onnx", context).run({"x": X}), {"y": X @ -WEIGHT @ WEIGHT})


def test_external_data_needs_the_path(split, context):
    with pytest.raises(ValueError, match=r"'weights\.bin': load it by its path"):
        load(split.read_bytes(), context)


def test_a_missing_data_file(split, context):
    split.with_name("weights.bin").unlink()
    with pytest.raises(FileNotFoundError, match=r"weights\.bin, which is missing"):
        load(split, context)


@pytest.mark.parametrize(
    ("data", "cause"),
    [(WEIGHT.tobytes()[:-1], "truncated"), (POINTER, "a Git LFS pointer"), (PAGE * 99, "an HTML page")],
)
def test_a_bad_data_file(split, data, cause, context):
    split.with_name("weights.bin").write_bytes(data)
    with pytest.raises(ValueError, match=f"weights.bin is {cause}"):
        load(split, context)


@pytest.mark.parametrize("way", ["parent", "absolute", "linked file", "linked folder"])
def test_data_outside_the_folder_is_not_read(split, way, tmp_path, context):
    outside = split.with_name("weights.bin").rename(tmp_path / "weights.bin")
    split.with_name("link").symlink_to(tmp_path if way == "linked folder" else outside)
    locations = {"parent": "../weights.bin", "absolute": str(outside), "linked folder": "link/weights.bin"}
    relocate(split, locations.get(way, "link"))
    with pytest.raises(ValueError, match="outside its own folder"):
        load(split, context)


def test_a_sparse_initializer(context):
    model = parse("(float[2,2] x) => (float[2,2] y) { y = Add(x, w) }")
    values, indices = onnx.numpy_helper.from_array(np.float32([5]), "w"), onnx.numpy_helper.from_array(np.int64([2]))
    model.graph.sparse_initializer.append(onnx.helper.make_sparse_tensor(values, indices, [2, 2]))
    assert load(model, context).run({"x": [[1, 1], [1, 1]]})["y"].tolist() == [[1, 1], [6, 1]]


def test_an_opset_from_the_future(context):
    with pytest.raises(webnn.NotSupportedError, match="opset 99 is too new"):
        load(parse("(float[2] x) => (float[2] y) { y = Neg(x) }", 99), context)
