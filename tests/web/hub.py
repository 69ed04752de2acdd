"""A stand-in for the Hugging Face hub. Like the real one, it redirects each download to another origin."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from webnn_py.cli.static import demos_folder


class Hub:
    """`answer(name)` gives a file's media type and body, and whether to stall at its end. `asked` lists the paths."""

    def __init__(self, answer):
        self.answer, self.asked, self.abandoned = answer, [], threading.Event()

    def stand_in(self, page):
        """Make the site that `page` is about to visit take its models from here."""
        published = json.loads((demos_folder() / "models.json").read_text())
        page.route("**/site.json", lambda route: route.fulfill(json={"models": False}))
        page.route("**/models.json", lambda route: route.fulfill(json=published | {"hub": self.url}))


class _Handler(BaseHTTPRequestHandler):
    def begin(self, status, headers):
        self.send_response(status)
        for name, value in {"Access-Control-Allow-Origin": "*", **headers}.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass


class _Front(_Handler):
    def do_GET(self):
        self.server.hub.asked.append(self.path)
        self.begin(302, {"Location": f"{self.server.hub.store}/{self.path.rpartition('/')[2]}"})


class _Store(_Handler):
    """Sends no Content-Length, so only the closing of the connection ends a file."""

    def do_GET(self):
        kind, body, stalls = self.server.hub.answer(self.path[1:])
        self.begin(200, {"Content-Type": kind})
        with suppress(ConnectionError):
            self.wfile.write(body)
            if stalls:
                self.rfile.read()  # until the page hangs up
                self.server.hub.abandoned.set()


@contextmanager
def _serving(handler, hub):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.hub = hub
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@contextmanager
def running_hub(answer):
    hub = Hub(answer)
    with _serving(_Front, hub) as hub.url, _serving(_Store, hub) as hub.store:
        yield hub
