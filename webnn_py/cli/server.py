"""A static file server over a few folders, for `webnn-py serve` and for tests.

with StaticServer({"/": site, "/webnn/": bundle}) as server:
    print(server.url)
"""

import mimetypes
import os
import shutil
import socket
import socketserver
import threading
from collections.abc import Mapping
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Self
from urllib.parse import quote, unquote

# Browsers insist on these, and the system's table may lack them or have them wrong.
_TYPES = {
    ".html": "text/html; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".mjs": "text/javascript; charset=utf-8",
    ".css": "text/css; charset=utf-8",
    ".wasm": "application/wasm",
}


class StaticServer(socketserver.ThreadingTCPServer):
    """Serves folders at URL prefixes, from a background thread, for the length of a `with` block.

    Hidden files, folder listings and links that lead out of their folder are not served.
    `headers` are added to every response. Port 0 takes any free port.
    """

    allow_reuse_address = os.name == "posix"  # On Windows it would share a port that is in use.
    daemon_threads = True
    request_queue_size = 64

    def __init__(
        self,
        mounts: Mapping[str, Path],
        *,
        host: str = "127.0.0.1",
        port: int = 0,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        self.headers = dict(headers or {})
        self._mounts: dict[Path, Path] = {}
        for prefix, path in mounts.items():
            self.mount(prefix, path)
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), _Handler)
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{self.server_address[1]}"
        """The origin, with no slash at its end."""

    def mount(self, prefix: str, path: Path) -> None:
        """Serve a folder below `prefix`, or one file at it. Where prefixes overlap, the longest wins."""
        self._mounts[Path("/", prefix)] = Path(path).resolve()

    def locate(self, url_path: str) -> Path | None:
        """Return the file or folder that a decoded URL path names, if it may be served."""
        wanted = Path(url_path)
        prefix = next((path for path in (wanted, *wanted.parents) if path in self._mounts), None)
        if prefix is None or any(part.startswith(".") for part in wanted.relative_to(prefix).parts):
            return None
        root = self._mounts[prefix]
        try:
            path = (root / wanted.relative_to(prefix)).resolve(strict=True)
        except (OSError, RuntimeError, ValueError):  # Absent, a loop of links, or a null in the name.
            return None
        return path if path.is_relative_to(root) else None

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: StaticServer

    def handle(self) -> None:
        with suppress(ConnectionError):  # A page may go away in the middle of a download.
            super().handle()

    def do_GET(self) -> None:
        encoded, mark, query = self.path.partition("?")
        url_path = unquote(encoded)
        path = self.server.locate(f"{url_path}index.html" if url_path.endswith("/") else url_path)
        if path and path.is_dir():
            location = f"/{quote(url_path.strip('/'))}/{mark}{query}"
            self._begin(HTTPStatus.FOUND, {"Location": location, "Content-Length": "0"})
        elif path and path.is_file() and os.access(path, os.R_OK):
            self._send_file(path, Path(url_path).suffix or path.suffix)
        else:
            self._begin(HTTPStatus.NOT_FOUND, {"Content-Length": "0"})

    do_HEAD = do_GET

    def _send_file(self, path: Path, suffix: str) -> None:
        with path.open("rb") as file:
            status = os.fstat(file.fileno())
            tag = f'"{status.st_mtime_ns}-{status.st_size}"'
            if self.headers["If-None-Match"] == tag:
                self._begin(HTTPStatus.NOT_MODIFIED, {"ETag": tag})
                return
            kind = _TYPES.get(suffix) or mimetypes.guess_type(f"file{suffix}")[0] or "application/octet-stream"
            self._begin(HTTPStatus.OK, {"ETag": tag, "Content-Type": kind, "Content-Length": str(status.st_size)})
            if self.command == "GET":
                shutil.copyfileobj(file, self.wfile)

    def _begin(self, status: HTTPStatus, headers: Mapping[str, str]) -> None:
        self.send_response(status)
        for name, value in {"Cache-Control": "no-cache", **headers, **self.server.headers}.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, format: str, *args: object) -> None:
        """Keep quiet: the browser's network panel is the better log."""
