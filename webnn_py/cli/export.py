"""Compile an ONNX model into a folder that any static server can host."""

import sys
import warnings
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from webnn_py.cli.errors import CommandError
from webnn_py.errors import DOMException
from webnn_py.folders import check_folder


def export(model: Path, folder: Path, dimensions: Sequence[tuple[str, int]]) -> None:
    sizes: dict[str, int] = {}
    for name, size in dimensions:
        if sizes.setdefault(name, size) != size:
            raise CommandError(f"--dim gives {name!r} two sizes, {sizes[name]} and {size}")
    check_folder(folder)
    if not find_spec("onnx"):
        raise CommandError('export needs the onnx package: pip install "webnn-py[onnx]"')
    from webnn_py.onnx.export import export as export_model

    with warnings.catch_warnings(record=True) as caveats:
        warnings.simplefilter("always", RuntimeWarning)
        try:
            export_model(model, folder, sizes)
        except (DOMException, TypeError, ValueError) as error:
            raise CommandError(error) from None
    for caveat in caveats:
        print(caveat.message, file=sys.stderr)
