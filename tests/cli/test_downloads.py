"""Downloads go through the user's registries, are held to their hashes, and happen once."""

import json
import os

import pytest

from harness.fixtures import CHECKOUT
from webnn_py.cli import downloads
from webnn_py.cli.errors import CommandError
from webnn_py.cli.server import StaticServer


@pytest.fixture(scope="module")
def genuine():
    return {pin: downloads.fetch(pin) for pin in (downloads.PYODIDE, downloads.NUMPY)}


@pytest.fixture
def registry(genuine, tmp_path, monkeypatch):
    """A folder served as the only npm and Python registry, with an empty cache in front of it."""
    root = tmp_path / "registry"
    (root / "numpy").mkdir(parents=True)
    for pin, data in genuine.items():
        (root / pin.name).write_bytes(data)
    with StaticServer({"/": root}) as server:
        version, tarball = downloads.PYODIDE_VERSION, f"{server.url}/{downloads.PYODIDE.name}"
        release = {"name": "pyodide", "version": version, "dist": {"tarball": tarball}}
        (root / "pyodide").write_text(json.dumps({"name": "pyodide", "versions": {version: release}}))
        (root / "numpy/index.html").write_text(f'<!doctype html><a href="/{downloads.NUMPY.name}">wheel</a>')
        for name in [name for name in os.environ if name.lower().startswith(("pip_", "npm_config_"))]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("npm_config_registry", server.url)
        monkeypatch.setenv("npm_config_update_notifier", "false")
        monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
        monkeypatch.setenv("PIP_INDEX_URL", server.url)
        monkeypatch.setenv("PIP_DISABLE_PIP_VERSION_CHECK", "1")
        monkeypatch.setenv("WEBNN_PY_CACHE", str(tmp_path / "cache"))
        yield root


@pytest.mark.parametrize("pin", [downloads.PYODIDE, downloads.NUMPY], ids=["npm", "pip"])
def test_a_file_comes_from_the_configured_registry_once(registry, genuine, tmp_path, capsys, pin):
    assert downloads.fetch(pin) == genuine[pin]
    assert "100%" in capsys.readouterr().err
    (registry / pin.name).unlink()
    assert downloads.fetch(pin) == genuine[pin]

    (tmp_path / "cache" / pin.name).write_bytes(b"damaged")
    with pytest.raises(CommandError, match=rf"(?s)could not download {pin.name}.*404"):
        downloads.fetch(pin)


def test_a_file_with_another_hash_is_refused_and_not_kept(registry, tmp_path):
    with (registry / downloads.NUMPY.name).open("ab") as wheel:
        wheel.write(b"\0")
    with pytest.raises(CommandError, match=f"not the pinned {downloads.NUMPY.sha256}"):
        downloads.numpy_files()
    assert not list((tmp_path / "cache").iterdir())


def test_without_node_the_error_says_what_to_install(registry, monkeypatch):
    monkeypatch.setenv("PATH", str(registry))
    with pytest.raises(CommandError, match=r"npm is not on the PATH: install Node\.js 20"):
        downloads.fetch(downloads.PYODIDE)


def test_the_shim_is_checked_against_the_pyodide_that_is_shipped():
    package = json.loads((CHECKOUT / "js_shim/package.json").read_text())
    assert package["devDependencies"]["pyodide"] == downloads.PYODIDE_VERSION
