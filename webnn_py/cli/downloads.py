"""Fetch the pinned Pyodide and NumPy.

npm and pip do the fetching, so the user's registries, proxies and credentials apply.
"""

import os
import sys
import tarfile
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from webnn_py.cli import programs
from webnn_py.cli.cache import cache_folder
from webnn_py.cli.errors import CommandError
from webnn_py.cli.files import Files, digest, read_zip, write_atomically

PYODIDE_VERSION = "314.0.8"
PYTHON_VERSION = "3.14"
NUMPY_VERSION = "2.6.0rc1"
_PLATFORM = "pyemscripten_2026_0_wasm32"


class DownloadError(CommandError):
    """The registry did not supply a file."""


class Pin(NamedTuple):
    """One exact file, and the command that downloads it into a given folder."""

    name: str
    size: int
    sha256: str
    command: Callable[[Path], list[str]]


def npm_pack(package: str, folder: Path) -> list[str]:
    npm = programs.node_program("npm")
    places = [f"--pack-destination={folder}", f"--cache={folder / 'cache'}"]
    return [npm, "pack", package, "--loglevel=error", *places]


def pip_download(requirement: str, platform: str, folder: Path) -> list[str]:
    wheel = ["--only-binary=:all:", f"--python-version={PYTHON_VERSION}", f"--platform={platform}"]
    return [*programs.pip(), "download", requirement, "--no-deps", f"--dest={folder}", *wheel]


PYODIDE = Pin(
    f"pyodide-{PYODIDE_VERSION}.tgz",
    6_487_361,
    "9a52704e0ae5b07aaacb8e4fed9f1658e8024694a078695ea45ac79dee4cefcb",
    partial(npm_pack, f"pyodide@{PYODIDE_VERSION}"),
)
NUMPY = Pin(
    f"numpy-{NUMPY_VERSION}-cp314-cp314-{_PLATFORM}.whl",
    5_271_487,
    "e716de8a724cf127b8a0accf200d13cc1f985021dfa99894085ea60c16755da8",
    partial(pip_download, f"numpy=={NUMPY_VERSION}", _PLATFORM),
)
# Pyodide's npm package has no licence texts. These small wheels, by the same two projects, carry them.
LICENSE_CARRIERS = {
    "pyodide": Pin(
        "pyodide_build-0.39.0-py3-none-any.whl",
        137_255,
        "88f645880baac9a983b63216f6fff631bb74ccd29c60eea13caa8e3ef358385e",
        partial(pip_download, "pyodide-build==0.39.0", "any"),
    ),
    "python": Pin(
        "typing_extensions-4.15.0-py3-none-any.whl",
        44_614,
        "f0fa19c6845758ab08074a0cfa8b7aecb71c999ca73d62883bc25cc018c4e548",
        partial(pip_download, "typing-extensions==4.15.0", "any"),
    ),
}


def pyodide_files() -> Files:
    """Return the contents of Pyodide's npm package."""
    return npm_files(PYODIDE)


def npm_files(pin: Pin) -> Files:
    """Return the contents of an npm package."""
    with tarfile.open(fileobj=BytesIO(fetch(pin))) as archive:
        return {
            member.name.removeprefix("package/"): stream.read()
            for member in archive
            if (stream := archive.extractfile(member))
        }


def numpy_files() -> Files:
    """Return the contents of NumPy's wheel for Pyodide, or nothing: NumPy deletes its release candidates in time."""
    try:
        return read_zip(fetch(NUMPY))
    except DownloadError as error:
        loss = "the bundle will have no NumPy fallback, so pages will need WebGPU or WebAssembly SIMD"
        print(f"webnn-py: warning: {loss}. The cause: {error}", file=sys.stderr)
        return {}


def fetch(pin: Pin) -> bytes:
    """Return the pinned file from the cache, downloading it if it is absent or damaged."""
    cached = cache_folder() / pin.name
    if cached.is_file() and digest(data := cached.read_bytes()) == pin.sha256:
        return data
    data = _download(pin)
    if (found := digest(data)) != pin.sha256:
        raise CommandError(f"the registry's {pin.name} has SHA-256 {found}, not the pinned {pin.sha256}")
    write_atomically(cached, data)
    return data


def _download(pin: Pin) -> bytes:
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(1) as pool:
        # Neither client reports progress to a program, so both are made to work in a folder that we watch.
        folder = Path(scratch)
        environment = {**os.environ, "TMPDIR": scratch}
        client = pool.submit(programs.run, f"download {pin.name}", pin.command(folder), env=environment)
        with tqdm(desc=pin.name.split("-")[0], total=pin.size, unit="B", unit_scale=True, miniters=1) as bar:
            while wait([client], timeout=0.1).not_done:
                bar.update(max(0, min(_largest_file(folder), pin.size) - bar.n))
            try:
                client.result()
            except CommandError as error:
                raise DownloadError(error) from None
            bar.update(pin.size - bar.n)
        return (folder / pin.name).read_bytes()


def _largest_file(folder: Path) -> int:
    with suppress(OSError):  # The client moves files while we look.
        return max((path.stat().st_size for path in folder.rglob("*") if path.is_file()), default=0)
    return 0
