"""bundle, serve and info, as a user runs them."""

import gzip
import json
import re
import socket
import subprocess
import sys
from pathlib import Path
from urllib.request import urlopen

import pytest

from webnn_py.cli import main
from webnn_py.cli.bytecode import compiled_zip
from webnn_py.cli.demos import site_files
from webnn_py.cli.downloads import pyodide_files
from webnn_py.cli.errors import CommandError
from webnn_py.cli.files import read_folder, read_zip, under
from webnn_py.cli.static import demos_folder


def test_archives_hold_bytecode_and_no_commands_or_tests(bundle):
    archives = {path.name: read_zip(path.read_bytes()) for path in bundle.glob("*.zip")}
    assert archives.keys() == {"python_stdlib.zip", "webnn_py.zip", "numpy.zip"}
    names = [name for archive in archives.values() for name in archive]
    assert "webnn_py/wgsl/lib/float.wgsl" in names
    assert [name for name in names if re.search(r"\.(py|pyi|h|a)$|/cli/|/tests/", name)] == []


def test_the_gpu_path_downloads_less_than_onnxruntime_webs_does(bundle):
    files = json.loads((bundle / "manifest.json").read_text())["files"].keys() - {
        "numpy.zip",
        "webnn.mjs",
        "webnn-worker.mjs",
    }
    sizes = [len(gzip.compress((bundle / name).read_bytes(), 6)) for name in [*files, "webnn.js"]]
    assert sum(sizes) < 7.1e6


def test_demos_flag_writes_the_site_that_serve_hosts_and_compiles_nothing_twice(bundle, tmp_path, capsys):
    assert main(["bundle", "--demos", str(tmp_path)]) == 0
    assert read_folder(tmp_path) == site_files(tmp_path) | under("webnn", read_folder(bundle))
    assert "Compiling" not in capsys.readouterr().err


def test_a_syntax_error_names_its_file(bundle):
    pyodide = pyodide_files() | {"python_stdlib.zip": (bundle / "python_stdlib.zip").read_bytes()}
    with pytest.raises(CommandError, match=r"(?s)could not compile example.*broken\.py.*SyntaxError"):
        compiled_zip("example", {"broken.py": b"def"}, pyodide)


def test_serve_hosts_demos_polyfill_and_models_on_loopback_until_stopped(bundle, tmp_path):
    (tmp_path / "model.onnx").write_bytes(b"weights")
    command = [Path(sys.executable).with_name("webnn-py"), "serve", "--port=0", "--models", tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = re.search(r"http://127\.0\.0\.1:\d+/", process.stdout.readline())[0]
            assert urlopen(url).read() == (demos_folder() / "index.html").read_bytes()
            assert urlopen(url + "webnn/webnn.js").read() == (bundle / "webnn.js").read_bytes()
            assert urlopen(url + "models/model.onnx").read() == b"weights"
        finally:
            process.terminate()
    assert process.returncode == 130


def test_a_port_in_use_is_named(capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert main(["serve", f"--port={port}"]) == 1
    assert f"cannot listen on 127.0.0.1, port {port}" in capsys.readouterr().err


def test_a_port_out_of_range_is_refused(capsys):
    with pytest.raises(SystemExit):
        main(["serve", "--port=70000"])
    assert "'70000' is not a number from 0 to 65535" in capsys.readouterr().err


@pytest.mark.parametrize("arguments", [["serve", "--models"], ["bundle"]])
def test_a_file_given_for_a_folder_is_named(arguments, capsys):
    assert main([*arguments, __file__]) == 1
    assert re.fullmatch(rf"webnn-py: .*{Path(__file__).name} is .*not a folder\n", capsys.readouterr().err)


def test_info_gives_backend_adapter_and_reason_for_each_request(capsys):
    assert main(["info"]) == 0
    output = capsys.readouterr().out
    assert re.search(r'"high-performance"\)\n +backend +wgsl\n +adapter +(?!none)\S.*\n +reason +\S', output)
    assert re.search(r'"cpu"\)\n +backend +numpy\n +adapter .*\n +reason +\S', output)
