"""That each benchmark runs and reports truly. No test here judges a time.

The paths share their code, so CI runs a native one and one in a page, and `--complete` the others.
"""

import json
import os
import re
import subprocess
import sys
from functools import partial

import gguf
import numpy as np
import onnx
import pytest
from PIL import Image

from benchmarks import paths, q4_0, report, scaling
from benchmarks.command import main
from benchmarks.comparison import Comparison
from benchmarks.figures import Figure, Quantity, Section
from benchmarks.language import check_tokens
from benchmarks.native import Product
from benchmarks.portable import portable
from benchmarks.subjects import GROUPS, Subject, check, expected
from harness.fixtures import CHECKOUT
from harness.models.catalog import reference
from webnn_py.cli.bundle import bundle
from webnn_py.wgsl.tuning import TUNINGS


def benchmark(folder, *arguments, **environment):
    """Run the command for one round, and return its sections by name."""
    command = [sys.executable, "-m", "benchmarks", "--rounds", "1", "--output", folder, *arguments]
    subprocess.run(command, cwd=CHECKOUT, env=os.environ | environment, check=True)
    return {section["name"]: section for section in json.loads((folder / "results.json").read_text())["sections"]}


def figures_of(section):
    """Return the figures by quantity, having checked that every contender ran well."""
    assert not section["failures"]
    assert not section["notes"]
    return {figure["quantity"]: figure for figure in section["figures"]}


@pytest.mark.slow
def test_a_native_path_needs_no_download_and_no_browser(tmp_path):
    for module in ["playwright", "huggingface_hub", "safetensors"]:
        (tmp_path / f"{module}.py").write_text("raise ImportError")
    arguments = ["--paths", "native-cpu", "--subjects", "resnet18", "--seeded"]
    sections = benchmark(tmp_path, *arguments, PYTHONPATH=str(tmp_path), WEBNN_PY_CACHE=str(tmp_path))
    assert list(figures_of(sections["native-cpu"]))[:3] == ["steady", "build", "first run"]
    with Image.open(tmp_path / "chart.png") as chart:
        assert len(chart.getcolors(2**16)) > 2


@pytest.mark.complete
def test_each_tuning_can_be_forced(tmp_path):
    sections = benchmark(
        tmp_path, "--paths", "native-gpu", "--subjects", "layer-norm", "--no-peer", "--tunings", *TUNINGS
    )
    assert [section["contenders"]["ours"].split()[-1] for section in sections.values()] == list(TUNINGS)


@pytest.mark.complete
def test_a_browser_path_has_both_peers_on_its_device_and_as_many_threads(tmp_path):
    sections = benchmark(tmp_path, "--paths", "browser-gpu", "browser-threads", "--subjects", "layer-norm")
    assert "wgsl backend" in sections["browser-gpu"]["contenders"]["ours"]
    threads = {re.search(r"(\d+) thread", each)[1] for each in sections["browser-threads"]["contenders"].values()}
    assert len(threads) == 1
    assert (threads == {"1"}) == (len(os.sched_getaffinity(0)) == 1)
    for section in sections.values():
        figures = figures_of(section)
        for quantity in ["steady", "first result", "memory", "stall to first result"]:
            assert list(figures[quantity]["peers"]) == ["onnxruntime", "jax-js"]
        assert 0 < figures["stall in build()"]["ours"][0] <= figures["stall to first result"]["ours"][0]


@pytest.mark.slow
def test_an_export_is_held_to_both_peers_and_to_the_polyfills_steady_time(tmp_path):
    section = benchmark(tmp_path, "--paths", "export-cpu", "--subjects", "layer-norm", "--no-chart")["export-cpu"]
    assert "an export on the wasm backend" in section["contenders"]["ours"]
    figures = figures_of(section)
    assert list(figures.pop("steady beside the polyfill")["peers"]) == ["polyfill"]
    assert {"steady", "first result", "memory"} < figures.keys()
    assert all(list(figure["peers"]) == ["onnxruntime", "jax-js"] for figure in figures.values())
    download = figures["gzip download less weights"]
    assert 10 < download["ours"][0] < 100 < 1000 < download["peers"]["onnxruntime"][0]


@pytest.mark.complete
def test_the_start_and_the_overheads_of_a_page(tmp_path):
    bundle(tmp_path / "other")
    sections = benchmark(tmp_path, "--paths", "startup", "overheads", "--baseline", tmp_path / "other")
    download = figures_of(sections["startup"])["gzip download"]
    assert 3 < download["ours"][0] < download["peers"]["onnxruntime"][0]
    assert "on 1 thread" in sections["overheads"]["contenders"]["ours"]
    assert [figure["best_peer"] for figure in figures_of(sections["overheads"]).values()] == ["baseline"] * 2


@pytest.mark.complete
def test_the_language_path(tmp_path):
    sections = benchmark(tmp_path, "--paths", "language-cpu", "--precisions", "q4", "--layers", "2", "--cached", "64")
    figures = figures_of(sections["language-cpu"])
    for quantity in ["loading", "prefill", "token", "token with 64 cached", "memory"]:
        assert figures[quantity]["best_peer"] == "onnxruntime"
    assert figures["constants held"]["ratio"] > 0.9
    assert figures["steps"]["ours"][0] > 2


@pytest.mark.complete
def test_litert_gets_the_same_network_in_8_bits(tmp_path):
    arguments = ["--paths", "export-cpu", "--subjects", "resnet18-int8", "--seeded", "--peers", "litert", "--no-chart"]
    assert figures_of(benchmark(tmp_path, *arguments)["export-cpu"])["steady"]["best_peer"] == "litert"


@pytest.mark.slow
def test_llama_cpp_gets_the_same_weights(tmp_path):
    q4_0.write_gguf(1, tmp_path / "model.gguf")
    (theirs,) = (each for each in gguf.GGUFReader(tmp_path / "model.gguf").tensors if "ffn_up" in each.name)
    ours = {each.name: onnx.numpy_helper.to_array(each) for each in onnx.load(q4_0.as_onnx(1)).graph.initializer}
    packed, scales = (ours[f"model.layers.0.mlp.up_proj.weight_{part}"] for part in ("Q4", "scales"))
    levels = np.stack([packed % 16, packed // 16], axis=-1).reshape(-1, 32).astype(int) - 8
    assert np.array_equal(gguf.dequantize(theirs.data, theirs.tensor_type).reshape(-1, 32), levels * scales[:, None])


def test_tokens_must_agree_as_far_as_both_sides_went():
    check_tokens([1, 2, 3], [1, 2])
    for found in ([1, 3], []):
        with pytest.raises(ArithmeticError, match=r"but onnxruntime's are \[1, 2, 3\]"):
            check_tokens(found, [1, 2, 3])


def test_the_file_for_browsers_computes_the_same_without_what_jax_js_lacks():
    subject = Subject("resnet18", seeded=True)
    model = subject.load()
    path = portable(model.onnx)
    assert not {"BatchNormalization", "GlobalAveragePool"} & {node.op_type for node in onnx.load(path).graph.node}
    check(reference(path, model.inputs), expected(subject))


@pytest.mark.parametrize("name", ["minilm", *GROUPS["operators"]])
def test_a_seeded_subject_is_the_same_for_both_sides(name):
    subject = Subject(name, seeded=True)
    product = Product(subject, "cpu", None)
    product.build()
    product.run()
    check(product.outputs(), expected(subject))
    assert all(output.std(dtype=float) > 1e-3 for output in product.outputs().values())


@pytest.mark.parametrize("wrong", [1.002, np.nan])
def test_a_wrong_output_is_refused(wrong):
    with pytest.raises(ArithmeticError, match="output 'y' is off by"):
        check({"y": np.array([1, wrong], np.float32)}, {"y": np.ones(2, np.float32)})


def test_an_8_bit_output_may_be_noisy_but_not_wrong():
    wanted = np.linspace(-1, 1, 100, dtype=np.float32)
    check({"y": wanted + 0.02}, {"y": wanted}, in_8_bits=True)
    with pytest.raises(ArithmeticError, match="output 'y' is off by"):
        check({"y": wanted * 0.8}, {"y": wanted}, in_8_bits=True)


def test_our_failure_is_reported_and_gives_no_figure():
    section = Comparison("broken", {"ours": int}, {}, [Quantity("steady")]).run([Subject("layer-norm", True)], rounds=1)
    assert not section.figures
    assert "- FAILED layer-norm, ours: int() argument" in report.as_markdown(section)


def test_a_peer_that_cannot_run_is_reported_and_fails_nothing():
    ours = {"ours": partial(Product, device="cpu", tuning=None)}
    section = Comparison("name", ours, {"broken": int}, [Quantity("steady")]).run([Subject("softmax", True)], rounds=2)
    assert not section.failures
    assert [(len(figure.ours), figure.ratio) for figure in section.figures] == [(2, None)]
    assert "- Left out softmax, broken: int() argument" in report.as_markdown(section)


def test_the_table_gives_medians_spreads_and_ratios_against_the_best_peer_of_each_figure():
    figures = [
        Figure("a", "steady", "ms", [9, 10, 13], {"one": [2000, 40, 30], "two": [20, 50, 50]}),
        Figure("a", "memory", "MB", [300], {"one": [400], "two": [200]}),
        Figure("b", "stall", "ms", [10, 10, 60], {}),
    ]
    lines = report.as_markdown(Section("name", {}, figures, [], [])).splitlines()
    assert [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines[-3:]] == [
        ["a", "steady, ms", "10 ±20%", "40 ±2462% (one)", "0.25"],
        ["a", "memory, MB", "300", "200 (two)", "1.50"],
        ["b", "stall, ms", "10 ±250%", "", ""],
    ]


def test_a_path_that_is_named_twice_runs_once(tmp_path, monkeypatch):
    chosen = []
    monkeypatch.setattr(paths, "measure", lambda names, _: chosen.extend(names) or [])
    assert main(["--paths", "browser-cpu", "startup", "browser-cpu", "--no-chart", "--output", str(tmp_path)]) == 0
    assert chosen == ["browser-cpu", "startup"]


def test_scaling_covers_both_backends():
    figures = scaling.measure(rounds=1, sizes=(200, 20)).figures
    assert [figure.subject for figure in figures] == ["wgsl", "wgsl", "numpy", "numpy"]
    assert all(figure.ratio > 1 for figure in figures if figure.unit == "MB")


def test_a_profile_names_what_each_kernel_computes(capsys):
    assert main(["--profile", "--paths", "native-gpu", "--subjects", "conv-depthwise"]) == 0
    assert "conv2d" in capsys.readouterr().out
