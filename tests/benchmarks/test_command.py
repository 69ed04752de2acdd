"""That each benchmark runs and reports truly. No test here judges a time."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from benchmarks import report, scaling
from benchmarks.command import main
from benchmarks.comparison import Comparison
from benchmarks.figures import Figure, Section
from benchmarks.native import Product
from benchmarks.subjects import GROUPS, Subject, check, expected
from harness.fixtures import CHECKOUT
from webnn_py.wgsl.tuning import TUNINGS


def benchmark(folder, *arguments, **environment):
    """Run the command for one round, and return its sections by name."""
    command = [sys.executable, "-m", "benchmarks", "--rounds", "1", "--output", folder, *arguments]
    subprocess.run(command, cwd=CHECKOUT, env=os.environ | environment, check=True)
    return {section["name"]: section for section in json.loads((folder / "results.json").read_text())["sections"]}


def quantities(section):
    assert not section["failures"]
    assert all(figure["ours"] and figure["peer"] for figure in section["figures"])
    return [figure["quantity"] for figure in section["figures"]]


@pytest.mark.slow
def test_a_native_path_needs_no_download_and_no_browser(tmp_path):
    for module in ["playwright", "huggingface_hub", "safetensors"]:
        (tmp_path / f"{module}.py").write_text("raise ImportError")
    arguments = ["--paths", "native-cpu", "--subjects", "resnet18", "--seeded"]
    sections = benchmark(tmp_path, *arguments, PYTHONPATH=str(tmp_path), WEBNN_PY_CACHE=str(tmp_path))
    assert quantities(sections["native-cpu"])[:3] == ["steady", "build", "first run"]
    assert sections["native-cpu"]["figures"][0]["target"] == 2.5
    with Image.open(tmp_path / "chart.png") as chart:
        assert len(chart.getcolors(2**16)) > 2


@pytest.mark.slow
def test_each_tuning_can_be_forced(tmp_path):
    sections = benchmark(
        tmp_path, "--paths", "native-gpu", "--subjects", "layer-norm", "--no-peer", "--tunings", *TUNINGS
    )
    assert [section["ours"].split()[-1] for section in sections.values()] == list(TUNINGS)


@pytest.mark.slow
def test_the_browser_paths(tmp_path):
    paths = ["browser-gpu", "browser-cpu", "startup", "stall"]
    sections = benchmark(tmp_path, "--paths", *paths, "--subjects", "layer-norm")
    assert "wgsl backend" in sections["browser-gpu"]["ours"]
    assert "numpy backend" in sections["browser-cpu"]["ours"]
    assert [quantities(sections[path])[0] for path in paths] == ["steady", "steady", "first graph", "longest stall"]
    download = sections["startup"]["figures"][1]
    assert 3 < download["ours"][0] < download["peer"][0]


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


def test_a_side_that_cannot_start_is_reported_and_gives_no_figure():
    section = Comparison("broken", int, None, {}).run([Subject("layer-norm", True)], rounds=1)
    assert not section.figures
    assert "- FAILED layer-norm: int() argument" in report.as_markdown(section)


def test_the_table_gives_medians_spreads_ratios_and_verdicts():
    figures = [
        Figure("a", "steady", "ms", [9, 10, 13], [2000, 40, 30], target=0.5),
        Figure("b", "stall", "ms", [10, 10, 60], [], limit=50),
    ]
    lines = report.as_markdown(Section("name", "us", "them", figures, [])).splitlines()
    assert [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines[-2:]] == [
        ["a", "steady, ms", "10 ±20%", "40 ±2462%", "0.25", "0.5: met"],
        ["b", "stall, ms", "10 ±250%", "", "", "50 ms: MISSED"],
    ]


def test_scaling_covers_both_backends():
    figures = scaling.measure(rounds=1, sizes=(200, 20)).figures
    assert [figure.subject for figure in figures] == ["wgsl", "wgsl", "numpy", "numpy"]
    assert all(figure.ratio > 1 for figure in figures if figure.unit == "MB")


def test_a_profile_names_what_each_kernel_computes(capsys):
    assert main(["--profile", "--paths", "native-gpu", "--subjects", "conv-depthwise"]) == 0
    assert "conv2d" in capsys.readouterr().out
