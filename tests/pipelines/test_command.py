"""`webnn-py export` on a hub folder."""

import json

import onnx
import pytest

from tests.pipelines import tiny
from webnn_py import cli
from webnn_py.onnx.graph import read
from webnn_py.onnx.hub import package
from webnn_py.onnx.hub.extents import choose_ranges
from webnn_py.onnx.hub.layout import choose_dtypes
from webnn_py.stored import format

ONE = "--dim=batch_size=1"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def hub(tmp_path):
    tiny.vit(tmp_path / "hub")
    return tmp_path / "hub"


@pytest.fixture
def export(hub, tmp_path, capsys):
    def run(*options, source=hub):
        status = cli.main(["export", str(source), str(tmp_path / "out"), *options])
        return status, "".join(capsys.readouterr())

    return run


@pytest.mark.parametrize(("most", "count"), [(100, 5), (3, 3)])
def test_it_prints_its_choices_and_splits_the_weights(export, tmp_path, monkeypatch, most, count):
    monkeypatch.setattr(format, "LARGEST_FILE", 1200)
    monkeypatch.setattr(package, "_MOST_EXTERNAL_FILES", most)
    status, said = export(ONE)
    assert status == 0
    assert all(line in said for line in ["[1/1] model.onnx", "batch_size=1\n", "height=16\n", "compiling for wasm"])
    onnx.checker.check_model(tmp_path / "out/onnx/model.onnx")
    config = json.loads((tmp_path / "out/config.json").read_text())["transformers.js_config"]
    on_cpu, on_any = ({"use_external_data_format": {"model.onnx": files}} for files in (count - 1, count))
    assert config == {"dtype": {"model": "fp32"}, **on_any, "device_config": {"wasm": on_cpu, "cpu": on_cpu}}
    names = ["model.onnx_data", *(f"model.onnx_data_{number}" for number in range(1, count))]
    assert sorted(path.name for path in tmp_path.glob("out/onnx/*_data*")) == names


def test_a_refusal_names_its_cause_and_leaves_the_last_export(export, hub, tmp_path):
    assert export(ONE)[0] == 0
    before = contents(tmp_path / "out")

    def refused(message, *options, **where):
        status, said = export(*options, **where)
        assert status == 1
        assert message in said
        assert contents(tmp_path / "out") == before

    refused("has model only in fp32, and not in q4", "--dtype=q4")
    refused("has no model 'decoder'", "--dtype=decoder=fp32")
    refused("open dimension 'length'", "--dim=length=3")
    refused("takes no --state", "--state=a=b")
    refused("needs config.json and onnx/*.onnx", source=hub / "onnx")
    refused("is no folder", "--dtype=q8", source=hub / "onnx/model.onnx")
    refused("choose another folder", source=tmp_path / "out")
    model = onnx.load(hub / "onnx/model.onnx")
    model.graph.node[1].op_type = "NonZero"
    onnx.save(model, hub / "onnx/second.onnx")
    refused("cannot export second.onnx", ONE)
    (hub / "preprocessor_config.json").unlink()
    refused("--dim height=SIZE")


def test_only_the_files_that_the_library_reads_are_chosen(hub):
    stems = "model_O2 encoder_model_q4f16 encoder_model_quantized decoder_model_q4 decoder_model_merged_uint8"
    for stem in stems.split():
        (hub / f"onnx/{stem}.onnx").touch()
    assert choose_dtypes(hub, {}) == {"model": "fp32", "encoder_model": "q8", "decoder_model_merged": "uint8"}


def test_a_mask_follows_the_range_of_its_cache(tmp_path):
    tiny.llama(tmp_path)
    graphs = {"model": read(tmp_path / "onnx/model_q4.onnx")}
    ranges = choose_ranges(tmp_path, graphs, {"past_sequence_length": (0, 20)})
    assert [ranges[role] for role in ("batch", "prompt", "context")] == [(1, 1), (1, 20), (1, 20)]
