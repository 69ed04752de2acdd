"""The files that the browser benchmarks serve, and the browsers that open them."""

import gzip
import json
import os
import subprocess
import sys
import tempfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from playwright.sync_api import Browser, Page

from harness.chromium import WEBGPU, launch
from webnn_py import cli
from webnn_py.cli.bundle import bundle
from webnn_py.cli.server import StaticServer

from .figures import Samples
from .memory import proportional_size

_PAGES = Path(__file__).with_name("pages")
_FRUGAL_CHROMIUM = Path(__file__).with_name("frugal_chromium.py") if os.name == "posix" else None
_CHECKOUT = Path(__file__).parents[1]
_NODE_MODULES = _CHECKOUT / "js_shim/node_modules"
_BUNDLED = ("jax-js.mjs", "litert.mjs")

_ISOLATING = {"Cross-Origin-Opener-Policy": "same-origin", "Cross-Origin-Embedder-Policy": "require-corp"}


class Site(NamedTuple):
    """benchmarks/pages, with the polyfill and the peers beside it."""

    polyfill: Path
    folder: Path  # for what is made once in a run
    isolated: bool = False  # Only a cross-origin isolated page has threads.

    def server(self) -> StaticServer:
        mounts = {
            "/": _PAGES,
            "/harness/": _CHECKOUT / "harness/models",
            "/webnn/": self.polyfill,
            "/ort/": _NODE_MODULES / "onnxruntime-web/dist",
            "/litert/": _NODE_MODULES / "@litertjs/core/wasm",
            "/wllama/": _NODE_MODULES / "@wllama/wllama/esm",
            **{f"/{name}": self.folder / name for name in _BUNDLED},
        }
        return StaticServer(mounts, headers=_ISOLATING if self.isolated else None)

    def exported(self, model: Path, options: Sequence[str]) -> Path:
        """Return the folder that `webnn-py export` writes, which serves every path of this run."""
        folder = self.folder / f"{model.parent.name}-{model.stem}-{zlib.crc32(repr(options).encode())}"
        with redirect_stdout(sys.stderr):
            if not folder.exists() and cli.main(["export", str(model), str(folder), *options]):
                raise RuntimeError(f"{model} did not export")
        return folder


@contextmanager
def built_site() -> Iterator[Site]:
    """Bundle the polyfill from the working tree, and the peers whose many modules would slow down their start."""
    with tempfile.TemporaryDirectory() as folder:
        site = Site(Path(folder, "webnn"), Path(folder))
        bundle(site.polyfill)
        options = ["--bundle", "--format=esm", "--log-level=error", f"--outdir={folder}", "--out-extension:.js=.mjs"]
        command = [str(_NODE_MODULES / ".bin/esbuild"), *(str(_PAGES / name) for name in _BUNDLED), *options]
        subprocess.run(command, env=os.environ | {"NODE_PATH": str(_NODE_MODULES)}, check=True)
        yield site


@contextmanager
def browsing(site: Site) -> Iterator[tuple[Browser, StaticServer]]:
    with site.server() as server, launch(WEBGPU, _FRUGAL_CHROMIUM) as browser:
        yield browser, server


def empty_page(browser: Browser, server: StaticServer, provider: str = "webnn") -> Page:
    """Open a page with nothing cached, in which "onnxruntime-web" names the build to use for a provider."""
    page = browser.new_page()
    page.goto(f"{server.url}/empty.html")
    # The WebGPU build has the wasm provider too, but there it is up to three times slower.
    imports = {"onnxruntime-web": f"/ort/ort.{'wasm' if provider == 'wasm' else 'webgpu'}.min.mjs"}
    page.add_script_tag(type="importmap", content=json.dumps({"imports": imports}))
    return page


def call(page: Page, module: str, function: str, *arguments: object) -> Any:
    """Call what a module of benchmarks/pages exports."""
    script = "async ([module, name, ...rest]) => (await import(`/${module}.mjs`))[name](...rest)"
    return page.evaluate(script, [module, function, *arguments])


def gzipped_bytes(server: StaticServer, urls: Iterable[str]) -> int:
    """Return what the files at these URLs would weigh from a server that compresses. Each counts once."""
    files = {file for url in urls if (file := server.locate(urlsplit(url).path))}
    return sum(len(gzip.compress(file.read_bytes(), compresslevel=6)) for file in files)


def memory_of(browser: Browser) -> Samples:
    """Measure all of the browser's processes, on a system that tells."""
    processes = browser.new_browser_cdp_session().send("SystemInfo.getProcessInfo")["processInfo"]
    size = proportional_size(next(process["id"] for process in processes if process["type"] == "browser"))
    return {"memory": [size]} if size else {}
