"""Serve a checkout as WPT's own server does, with the polyfill ahead of every test.

The checkout's files are never changed. The pages around them are generated, and testharnessreport.js is
replaced, as WPT intends each runner to do.
"""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from http import HTTPStatus
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from wpt.manifest import Test
from wpt.rendering import render

_PAGE_FILES = Path(__file__).with_name("page")
_POLYFILL = "/webnn-py/"
_POLYFILL_HEADERS = [
    ("Cache-Control", "max-age=86400, immutable"),
    ("Cross-Origin-Embedder-Policy", "require-corp"),  # or an isolated page could not start the CPU's workers
]


class Site:
    """What each URL path stands for."""

    def __init__(self, root: Path, bundle: Path, tests: Sequence[Test], numpy: bool) -> None:
        self._root, self._bundle, self._numpy = root, bundle, numpy
        self._aliases = {
            "/resources/WebIDLParser.js": root / "resources/webidl2/lib/webidl2.js",
            "/resources/testharnessreport.js": _PAGE_FILES / "report.js",
            "/runner/probe.js": _PAGE_FILES / "probe.js",
        }
        self._generated = {test.path: test for test in tests}
        self._generated |= {_worker_script(test): test for test in tests if test.scope != "window"}

    def generate(self, path: str) -> str | None:
        """Return the page or worker script at `path`, if it is one of those that wrap a test."""
        test = self._generated.get(path)
        if test is None:
            return None
        if path == test.path or test.scope != "serviceworker":
            template = "test.html" if path == test.path else "worker.js"
            return render(template, test=test, worker_script=_worker_script(test), numpy=self._numpy)
        scripts = ["/resources/testharness.js", "/runner/probe.js", *test.scripts, test.source]
        return render("service-worker.js", test=test, sources=map(self._source, scripts), numpy=self._numpy)

    def _source(self, path: str) -> str:
        folder, name = self.folder_and_name(path)
        file = folder / name.lstrip("/")
        return f"{file.read_text('utf-8-sig')}\n" if file.is_file() else f"throw Error({f'{path} did not load'!r})"

    def folder_and_name(self, path: str) -> tuple[Path, str]:
        if path in self._aliases:
            return self._aliases[path].parent, self._aliases[path].name
        return (self._bundle, path.removeprefix(_POLYFILL)) if path.startswith(_POLYFILL) else (self._root, path)

    def headers(self, path: str) -> list[tuple[str, str]]:
        """Read the `.headers` files for `path`. A test's page and worker get those of its source."""
        if path.startswith(_POLYFILL):
            return _POLYFILL_HEADERS
        file = self._root / (self._generated[path].source if path in self._generated else path).lstrip("/")
        lists = [file.parent / "__dir__.headers", Path(f"{file}.headers")]
        found = [name for name in lists if name.is_file() and name.resolve().is_relative_to(self._root)]
        lines = [line.partition(":") for name in found for line in name.read_text("utf-8").splitlines()]
        return [(name.strip(), value.strip()) for name, colon, value in lines if colon]


@contextmanager
def serve(site: Site) -> Iterator[str]:
    """Serve for the length of the block, and give the origin. Loopback is a secure context without TLS."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Handler, site)) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def _worker_script(test: Test) -> str:
    return test.path.removesuffix(".html") + ".js"


class _Handler(SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __init__(self, site: Site, *connection: Any) -> None:
        self.site = site
        with suppress(ConnectionError):  # A page may go away in the middle of a download.
            super().__init__(*connection)

    @property
    def url_path(self) -> str:
        return unquote(urlsplit(self.path).path)

    def do_GET(self) -> None:
        text = self.site.generate(self.url_path)
        if text is None:
            super().do_GET()
            return
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", self.guess_type(self.url_path))
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def translate_path(self, path: str) -> str:
        folder, name = self.site.folder_and_name(urlsplit(path).path)
        self.directory = str(folder)
        return super().translate_path(name)

    def guess_type(self, path: Any) -> str:
        """Browsers insist on these types, and the system's table may have them wrong."""
        script = "text/javascript; charset=utf-8"
        known = {".js": script, ".mjs": script, ".wasm": "application/wasm"}
        return known.get(Path(path).suffix) or super().guess_type(path)

    def end_headers(self) -> None:
        for name, value in self.site.headers(self.url_path):
            if name.lower() != "content-type":
                self.send_header(name, value)
        super().end_headers()

    def log_message(self, format: str, *args: object) -> None:
        """Keep quiet: a missing script shows up as the test's error."""
