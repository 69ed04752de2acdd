"""Host the demos with a fresh bundle."""

import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from webnn_py.cli.bundle import bundle
from webnn_py.cli.demos import REPORT, settings, supporting_files
from webnn_py.cli.errors import CommandError
from webnn_py.cli.server import StaticServer
from webnn_py.cli.static import demos_folder
from webnn_py.folders import write_folder


def serve(host: str, port: int, models: Path | None, report: Path | None) -> None:
    """Serve the demos at /, the polyfill at /webnn/, and /models/ and /report/, until interrupted."""
    if models and not models.is_dir():
        raise CommandError(f"--models: {models} is not a folder")
    if report and not (report / REPORT).is_file():
        raise CommandError(f"--report: {report} is not a folder with a {REPORT}")
    mounts = {prefix: path for prefix, path in [("/models/", models), ("/report/", report)] if path}
    try:
        server = StaticServer(mounts, host=host, port=port)
    except OSError as error:
        raise CommandError(
            f"cannot listen on {host}, port {port}: {error.strerror}. Choose another --host or --port"
        ) from error
    with ExitStack() as stack:
        stack.callback(server.server_close)
        scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="webnn-py-"))
        bundle(Path(scratch, "webnn"))
        offered = settings(models=bool(models), report=bool(report))
        write_folder(Path(scratch), supporting_files() | offered)
        for name in ("webnn", "vendor", "text", *offered):
            server.mount(name, Path(scratch, name))
        server.mount("/", demos_folder())
        stack.enter_context(server)  # Until now it has only listened, so an early visitor waits.
        print(f"Serving the demos at {server.url}/ (Ctrl+C stops)", flush=True)
        while True:
            time.sleep(3600)
