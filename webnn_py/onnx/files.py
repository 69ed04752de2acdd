"""Read a model and its external data, and say what is wrong with a file that is neither."""

from os import PathLike
from pathlib import Path, PurePath

import onnx
from google.protobuf.message import DecodeError
from onnx import ModelProto, TensorProto, numpy_helper
from onnx.external_data_helper import ExternalDataInfo, uses_external_data

from .types import Array

Source = str | PathLike[str] | bytes | bytearray | memoryview | ModelProto

_IMPOSTORS = {
    b"version https://git-lfs": "a Git LFS pointer, not the file that it stands for: run `git lfs pull`",
    b"<!doctype html": "an HTML page: download the file itself, not the page about it",
    b"<html": "an HTML page: download the file itself, not the page about it",
    b"pk\x03\x04": "a zip archive, as a PyTorch checkpoint is: unpack it, or export it to ONNX",
    b"\x1f\x8b\x08": "compressed with gzip: unpack it",
}
_HEAD = 64  # bytes that tell an impostor


def read_model(source: Source) -> tuple[ModelProto, Path | None]:
    """Return the model, without its external data, and its path if it has one."""
    if isinstance(source, ModelProto):
        return _complete(source, "the model"), None
    if isinstance(source, bytes | bytearray | memoryview):
        return _parse(bytes(source), "the model"), None
    if not isinstance(source, str | PathLike):
        raise TypeError(f"the model must be a path, bytes or a ModelProto, not {type(source).__name__}")
    path = Path(source)
    return _parse(path.read_bytes(), str(path)), path


def read_tensor(tensor: TensorProto, model: Path | None) -> Array:
    """Return a tensor's values, from the model at this path or from a file beside it."""
    file = _data_file(ExternalDataInfo(tensor).location, model) if uses_external_data(tensor) else None
    try:
        return numpy_helper.to_array(_with_data(tensor, file) if file else tensor)
    except (ValueError, TypeError, KeyError, onnx.checker.ValidationError) as error:
        where = file or "the model"
        raise ValueError(f"{where} is truncated or damaged: cannot read tensor {tensor.name!r}: {error}") from None


def _parse(data: bytes, name: str) -> ModelProto:
    if not data:
        raise ValueError(f"{name} is empty")
    _refuse_impostor(data[:_HEAD], name)
    try:
        return _complete(onnx.load_model_from_string(data), name)
    except DecodeError:
        raise ValueError(f"{name} is truncated, or is no ONNX model: its {len(data)} bytes do not parse") from None


def _complete(model: ModelProto, name: str) -> ModelProto:
    """A file that is cut between two fields still parses."""
    if not model.graph.output or not model.opset_import:
        missing = "opset" if model.graph.output else "graph with outputs"
        raise ValueError(f"{name} is truncated, or is no ONNX model: it has no {missing}")
    return model


def _refuse_impostor(head: bytes, name: str) -> None:
    start = head.removeprefix(b"\xef\xbb\xbf").lstrip().lower()
    for signature, description in _IMPOSTORS.items():
        if start.startswith(signature):
            raise ValueError(f"{name} is {description}")


def _data_file(location: str, model: Path | None) -> Path:
    if model is None:
        raise ValueError(f"the model keeps weights in the file {location!r}: load it by its path, to find that")
    named = model.parent / location
    file, target = named.resolve(), model.resolve()
    beside_target = file.parent == target.parent or _share_a_hub_cache(file, target)  # if both are links
    inside = file.is_relative_to(model.parent.resolve()) or beside_target
    if not inside or PurePath(location).is_absolute() or ".." in PurePath(location).parts:
        raise ValueError(f"{model} names external data outside its own folder: {location!r} leads to {file}")
    if not file.is_file():
        raise FileNotFoundError(f"{model} keeps weights in the external data file {named}, which is missing")
    with file.open("rb") as data:
        head = data.read(_HEAD)
    if head.isascii():  # weights may begin with any three or four bytes
        _refuse_impostor(head, str(named))
    return file


def _share_a_hub_cache(first: Path, second: Path) -> bool:
    """Hugging Face links each file of a model to a blob, which is either its repository's or the whole cache's."""
    are_blobs = all(file.match("*--*/blobs/*") or file.match("*/blobs/??/*") for file in (first, second))
    return are_blobs and first.parents[2] == second.parents[2]


def _with_data(tensor: TensorProto, file: Path) -> TensorProto:
    """Read a tensor's bytes. ONNX's own reader refuses a file with a second hard link, as caches and backups make."""
    place = ExternalDataInfo(tensor)
    start, size = place.offset or 0, file.stat().st_size
    end = size if place.length is None else start + place.length
    if max(start, end) > size:
        raise ValueError(f"it reaches byte {max(start, end)}, but the file has {size}")
    with file.open("rb") as data:
        data.seek(start)
        return TensorProto(dims=tensor.dims, data_type=tensor.data_type, raw_data=data.read(end - start))
