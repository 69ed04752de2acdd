"""Parse the command line, run the command and report its failure."""

import argparse
import signal
import sys
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from webnn_py.built import BuildError
from webnn_py.cli.bundle import bundle
from webnn_py.cli.errors import CommandError
from webnn_py.cli.export import export
from webnn_py.cli.info import info
from webnn_py.cli.serve import serve


def main(arguments: Sequence[str] | None = None) -> int:
    """Run `webnn-py` and return its exit status."""
    options = _parser().parse_args(arguments)
    try:
        match options.command:
            case "bundle":
                files = bundle(options.folder, demos=options.demos)
                size = sum(map(len, files.values()))
                print(f"Wrote {len(files)} files, {size / 1e6:.1f} MB, to {options.folder}")
            case "export":
                export(options.model, options.folder, options.dim)
                print(f"Wrote {options.folder / 'index.mjs'} and the files that it loads")
            case "serve":
                signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that it clears up either way.
                serve(options.host, options.port, options.models, options.report)
            case "info":
                info()
    except (CommandError, BuildError, OSError) as error:
        print(f"webnn-py: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="webnn-py", description="WebNN in Python, natively and in a page.")
    parser.add_argument("--version", action="version", version=version("webnn-py"))
    commands = parser.add_subparsers(dest="command", required=True)

    command = commands.add_parser("bundle", help="write the polyfill into a folder for any static server")
    command.add_argument("folder", metavar="DIR", type=Path)
    command.add_argument("--demos", action="store_true", help="write the demos too; the polyfill goes in webnn/")

    command = commands.add_parser("export", help="compile an ONNX model into a folder that needs no Python")
    command.add_argument("model", metavar="MODEL.onnx", type=Path)
    command.add_argument("folder", metavar="DIR", type=Path)
    purpose = "the size of a dimension that the inputs leave open, by its name or as INPUT:AXIS; repeat it for each"
    command.add_argument("--dim", metavar="NAME=SIZE", type=_dimension, action="append", default=[], help=purpose)

    command = commands.add_parser("serve", help="host the demos and the polyfill")
    command.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
    command.add_argument("--port", type=_port, default=8000, help="0 takes a free one (default: %(default)s)")
    command.add_argument("--models", metavar="DIR", type=Path, help="a folder to serve at /models/")
    command.add_argument("--report", metavar="DIR", type=Path, help="a folder with a WPT run's report.html")

    commands.add_parser("info", help="say which backend and adapter a context would get, and why")
    return parser


def _dimension(text: str) -> tuple[str, int]:
    name, _, size = text.rpartition("=")
    if not (name and size.isdecimal()):
        raise argparse.ArgumentTypeError(f"{text!r} is not a name and a whole number, as in batch_size=1")
    return name, int(size)


def _port(text: str) -> int:
    if not (text.isdecimal() and int(text) <= 65535):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from 0 to 65535")
    return int(text)
