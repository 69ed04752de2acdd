"""A bad asset rejects createContext() with its name and the option to set, and a later call can succeed."""

import json
import os
import shutil

import pytest

from harness.probe import ON_NUMPY, ON_WASM, ON_WGSL, probe
from webnn_py.cli import downloads, main

ATTEMPT = "(deviceType) => navigator.ml.createContext({ deviceType }).then(() => 'worked', (e) => e.message)"
FILES = [
    "manifest.json",
    "pyodide.mjs",
    "pyodide.asm.mjs",
    "pyodide.asm.wasm",
    "python_stdlib.zip",
    "webnn_py.zip",
]


def replace(path, data):
    """Make a new file. The server may still be sending the old one, for an attempt that has failed."""
    path.unlink(missing_ok=True)
    path.write_bytes(data)


def remove(path):
    path.unlink()


def truncate(path):
    replace(path, path.read_bytes()[: path.stat().st_size // 2])


def swap_for_another_version(path):
    """The hardest case: the same length and, for all but the manifest, one byte's difference."""
    if path.name == "manifest.json":
        replace(path, json.dumps(json.loads(path.read_text()) | {"version": "0.0.1"}).encode())
    else:
        replace(path, path.read_bytes()[:-1] + b"\x01")


@pytest.fixture
def copy(bundle, tmp_path):
    return shutil.copytree(bundle, tmp_path / "copy")


@pytest.fixture
def page(host, open_page, copy):
    site = host({"index.html": '<script src="/webnn/webnn.js"></script>'})
    site.mount("/webnn/", copy)
    return open_page(site.url)


def assert_names(message, file):
    assert f"could not load {file} from http" in message
    assert '"assets" option' in message


@pytest.mark.parametrize(
    "damage",
    [truncate, *(pytest.param(way, marks=pytest.mark.slow) for way in (remove, swap_for_another_version))],
)
def test_each_file_is_named_and_a_repair_needs_no_reload(page, bundle, copy, damage):
    for file in FILES:
        damage(copy / file)
        assert_names(page.evaluate(ATTEMPT, "gpu"), file)
        replace(copy / file, (bundle / file).read_bytes())
    assert probe(page, "gpu") == [ON_WGSL]


@pytest.mark.slow
def test_a_bad_numpy_stops_only_the_contexts_that_need_it_until_it_is_repaired(page, bundle, copy):
    page.evaluate("void (WebAssembly.validate = () => false)")  # as in an engine with no SIMD
    truncate(copy / "numpy.zip")
    assert_names(page.evaluate(ATTEMPT, "cpu"), "numpy.zip")
    assert probe(page, "gpu") == [ON_WGSL]
    shutil.copy(bundle / "numpy.zip", copy)
    assert probe(page, "cpu") == [ON_NUMPY]


@pytest.mark.slow
def test_a_wheel_that_the_registry_lacks_costs_only_the_numpy_fallback(page, copy, monkeypatch, capsys):
    monkeypatch.setattr(downloads, "NUMPY", downloads.NUMPY._replace(name="numpy-withdrawn.whl"))
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    assert main(["bundle", str(copy)]) == 0
    assert "warning: the bundle will have no NumPy fallback" in capsys.readouterr().err
    assert not (copy / "numpy.zip").exists()

    assert probe(page, "cpu") == [ON_WASM]
    page.reload()
    page.evaluate("void (WebAssembly.validate = () => false)")
    assert "needs the NumPy backend, but the bundle has none" in page.evaluate(ATTEMPT, "cpu")


def test_a_wrong_folder_is_put_right_by_the_option_that_the_message_names(page):
    page.evaluate("webnnPy.install({ assets: '/elsewhere' })")
    assert_names(page.evaluate(ATTEMPT, "cpu"), "manifest.json")
    page.evaluate("webnnPy.install({ assets: '/webnn' })")
    assert probe(page, "cpu") == [ON_WASM]


def test_a_host_that_sends_modules_as_octet_streams_is_told_so(host, open_page):
    site = host({"index.html": '<script src="/webnn/webnn.js"></script>'})
    page = open_page(site.url)
    site.headers["Content-Type"] = "application/octet-stream"
    message = page.evaluate(ATTEMPT, "gpu")
    assert ".mjs from http" in message
    assert "the media type application/octet-stream, but a module needs text/javascript" in message
    assert "assets" not in message


def test_a_server_that_stops_answering_does_not_hang_the_page(page):
    page.clock.install()
    page.route("**/manifest.json", lambda route: None)
    page.evaluate(f"outcome = ({ATTEMPT})('gpu'); undefined")
    page.clock.fast_forward(61_000)
    message = page.evaluate("outcome")
    assert_names(message, "manifest.json")
    assert "nothing arrived for 60 seconds" in message
