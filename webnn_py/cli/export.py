"""Compile an ONNX model, or a hub folder of them, into a folder that any static server can host."""

import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TypeVar

from webnn_py.cli.errors import CommandError
from webnn_py.errors import DOMException
from webnn_py.export.folder import write_hub_export
from webnn_py.folders import check_folder

T = TypeVar("T")


def export(
    model: Path,
    folder: Path,
    dimensions: Sequence[tuple[str, tuple[int, int]]],
    values: Sequence[tuple[str, object]],
    outputs: Sequence[str] | None,
    state: Sequence[tuple[str, str]],
    dtypes: Sequence[tuple[str, str]],
) -> Path:
    """Return the module that a page is to import."""
    ranges = _once_each("--dim", dimensions, "sizes", lambda ends: "..".join(map(str, dict.fromkeys(ends))))
    pinned, fed_back = _once_each("--value", values, "values", str), _once_each("--state", state, "inputs", repr)
    check_folder(folder)
    if missing := next((name for name in ("onnx", "zstandard") if not find_spec(name)), None):
        raise CommandError(f'export needs the {missing} package: pip install "webnn-py[onnx]"')
    from webnn_py.onnx.export import export as export_model
    from webnn_py.onnx.hub.folder import Choices, exported_files

    if not model.is_dir():
        if dtypes:
            raise CommandError(f"--dtype chooses among the files of a hub folder, but {model} is no folder")
        with _reported():
            export_model(model, folder, ranges, values=pinned, outputs=outputs, state=fed_back)
        return folder / "index.mjs"

    if state:
        raise CommandError("a hub folder takes no --state: its states are those that transformers.js passes back")
    if folder.resolve() == model.resolve():
        raise CommandError(f"the export would replace the models of {model}: choose another folder for it")
    choices = Choices(_once_each("--dtype", dtypes, "precisions", str), ranges, pinned, outputs or ())
    with _reported():
        write_hub_export(exported_files(model, choices, lambda line: print(line, flush=True)), folder)
    return folder / "onnxruntime.mjs"


@contextmanager
def _reported() -> Iterator[None]:
    with warnings.catch_warnings(record=True) as caveats:
        warnings.simplefilter("always", RuntimeWarning)
        try:
            yield
        except (DOMException, TypeError, ValueError) as error:
            raise CommandError(error) from None
    for caveat in caveats:
        print(caveat.message, file=sys.stderr)


def _once_each(option: str, pairs: Sequence[tuple[str, T]], what: str, spelled: Callable[[T], str]) -> dict[str, T]:
    found: dict[str, T] = {}
    for name, value in pairs:
        if found.setdefault(name, value) != value:
            raise CommandError(f"{option} gives {name!r} two {what}, {spelled(found[name])} and {spelled(value)}")
    return found
