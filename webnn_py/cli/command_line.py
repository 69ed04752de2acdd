"""Parse the command line, run the command and report its failure."""

import argparse
import json
import re
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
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
                choices = options.dim, options.value, options.outputs, options.state, options.dtype
                print(f"Wrote {export(options.model, options.folder, *choices)} and the files that it loads")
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
    command.add_argument("model", metavar="MODEL", type=Path, help="an ONNX file, or a hub folder for transformers.js")
    command.add_argument("folder", metavar="DIR", type=Path)
    for option, form, parse, purpose in [
        ("--dim", "NAME=SIZE", _dimension, "a size, or a range LOW..HIGH, for an open dimension or for INPUT:AXIS"),
        ("--value", "INPUT=VALUE", _value, "make an input a constant: a number, true, false, or a list as in JSON"),
        ("--state", "OUTPUT=INPUT", _state, "keep an output on the device as the next run's input; * matches any text"),
        ("--dtype", "[NAME=]DTYPE", _dtype, "the precision of a hub folder's models, or of one of them, such as q8"),
    ]:
        command.add_argument(
            option, metavar=form, type=parse, action="append", default=[], help=f"{purpose} (repeatable)"
        )
    purpose = "keep only these outputs, and the states"
    command.add_argument("--outputs", metavar="NAME", nargs="+", action="extend", help=purpose)

    command = commands.add_parser("serve", help="host the demos and the polyfill")
    command.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
    command.add_argument("--port", type=_port, default=8000, help="0 takes a free one (default: %(default)s)")
    command.add_argument("--models", metavar="DIR", type=Path, help="a folder to serve at /models/")
    command.add_argument("--report", metavar="DIR", type=Path, help="a folder with a WPT run's report.html")

    commands.add_parser("info", help="say which backend and adapter a context would get, and why")
    return parser


def _dimension(text: str) -> tuple[str, tuple[int, int]]:
    if not (match := re.fullmatch(r"(.+)=(\d+)(?:\.\.(\d+))?", text, re.DOTALL)):
        example = "as in batch_size=1, or a range, as in batch_size=1..32"
        raise argparse.ArgumentTypeError(f"{text!r} is not a name and a whole number, {example}")
    return match[1], (int(match[2]), int(match[3] or match[2]))


def _dtype(text: str) -> tuple[str, str]:
    name, _, dtype = text.rpartition("=")
    return name, dtype


def _value(text: str) -> tuple[str, object]:
    name, _, value = text.rpartition("=")
    with suppress(ValueError):
        if name:
            return name, json.loads(value.lower() if value in ("True", "False") else value)
    raise argparse.ArgumentTypeError(f"{text!r} is not an input and its value, as in sr=16000 or size=[2,3]")


def _state(text: str) -> tuple[str, str]:
    output, _, name = text.partition("=")
    if not (output and name):
        raise argparse.ArgumentTypeError(f"{text!r} is not an output and an input, as in 'present.*=past_key_values.*'")
    return output, name


def _port(text: str) -> int:
    if not (text.isdecimal() and int(text) <= 65535):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from 0 to 65535")
    return int(text)
