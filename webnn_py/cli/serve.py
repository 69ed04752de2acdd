"""Host the demos with a fresh bundle."""

import tempfile
import time
from pathlib import Path

from webnn_py.cli.bundle import bundle
from webnn_py.cli.errors import CommandError
from webnn_py.cli.server import StaticServer
from webnn_py.cli.static import demos_folder


def serve(host: str, port: int, models: Path | None) -> None:
    """Serve the demos at /, the polyfill at /webnn/ and `models` at /models/, until interrupted."""
    if models and not models.is_dir():
        raise CommandError(f"--models: {models} is not a folder")
    try:
        server = StaticServer({"/models/": models} if models else {}, host=host, port=port)
    except OSError as error:
        raise CommandError(
            f"cannot listen on {host}, port {port}: {error.strerror}. Choose another --host or --port"
        ) from error
    with server, tempfile.TemporaryDirectory(prefix="webnn-py-") as scratch:
        bundle(Path(scratch))
        server.mount("/webnn/", Path(scratch))
        server.mount("/", demos_folder())
        print(f"Serving the demos at {server.url}/ (Ctrl+C stops)", flush=True)
        while True:
            time.sleep(3600)
