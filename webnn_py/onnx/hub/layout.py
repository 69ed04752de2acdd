"""Which files of a hub folder transformers.js reads."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

SUFFIXES = {
    "fp32": "",
    "q8": "_quantized",
    **{dtype: f"_{dtype}" for dtype in ("fp16", "int8", "uint8", "q4", "q4f16", "q2", "q2f16", "q1", "q1f16", "bnb4")},
}
_MERGED = "decoder_model_merged"
_BESIDE = ("*.json", "*.txt", "*.jinja", "*.model", "LICENSE*", "NOTICE*")


def settings(folder: Path, name: str) -> dict[str, Any]:
    """Read one of the folder's JSON files, which is empty if it is missing."""
    path = folder / name
    try:
        found = json.loads(path.read_bytes()) if path.exists() else {}
    except ValueError as error:
        raise ValueError(f"{path} is not JSON: {error}") from None
    if not isinstance(found, dict):
        raise ValueError(f"{path} must hold an object")
    return found


def choose_dtypes(folder: Path, wanted: Mapping[str, str]) -> dict[str, str]:
    """Give each model of the folder its precision. `wanted` has them by model, and under "" that of the rest."""
    available = _models(folder)
    if not available or not (folder / "config.json").is_file():
        raise ValueError(f"{folder} is not laid out as the hub's ONNX models are: it needs config.json and onnx/*.onnx")
    if unknown := [name for name in wanted if name and name not in available]:
        raise ValueError(f"{folder} has no model {unknown[0]!r}, only {', '.join(available)}")
    chosen = {}
    for name, dtypes in available.items():
        chosen[name] = wanted.get(name) or wanted.get("") or min(dtypes, key=["q8", *SUFFIXES].index)
        if chosen[name] not in dtypes:
            raise ValueError(f"{folder} has {name} only in {', '.join(dtypes)}, and not in {chosen[name]}")
    return chosen


def file_of(model: str, dtype: str) -> str:
    return f"{model}{SUFFIXES[dtype]}.onnx"


def other_files(folder: Path) -> dict[str, bytes]:
    """The tokenizer, the processors' settings and the licence."""
    paths = sorted(path for pattern in _BESIDE for path in folder.glob(pattern))
    return {path.name: path.read_bytes() for path in paths if path.is_file() and not path.name.startswith(".")}


def _models(folder: Path) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for path in sorted(folder.glob("onnx/[!.]*.onnx")):
        dtype = max(SUFFIXES, key=lambda each: len(SUFFIXES[each]) * path.stem.endswith(SUFFIXES[each]))
        found.setdefault(path.stem.removesuffix(SUFFIXES[dtype]), []).append(dtype)
    # The library reads neither a merged decoder's halves, nor other tools' variants such as model_O2.
    halves = ("decoder_model", "decoder_with_past_model") if _MERGED in found else ()
    names = [name for name in found if name not in halves]
    return {name: found[name] for name in names if not name.startswith(tuple(f"{other}_" for other in names))}
