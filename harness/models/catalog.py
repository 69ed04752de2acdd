"""The models that tests and benchmarks run: each as builder calls and as an ONNX file, with inputs."""

import hashlib
import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np
import onnx
import onnxruntime

from examples import minilm as minilm_example
from examples import resnet18 as resnet18_example
from examples.common import Array, model_file
from harness.models.recording import Network, record
from harness.models.seeded import Depthwise, Seeded, minilm_weights, resnet18_weights
from webnn_py.cli.cache import cache_folder
from webnn_py.ir.types import DataType

MINILM_ONNX = "Xenova/all-MiniLM-L6-v2"
Arrays = dict[str, Array]
_SOURCES = (
    *(Path(__file__).with_stem(module) for module in ("catalog", "operators", "recording", "seeded")),
    *(Path(str(example.__file__)) for example in (minilm_example, resnet18_example)),
)


class Model(NamedTuple):
    network: Network
    onnx: Path
    inputs: Arrays
    free_dimensions: tuple[tuple[str, int], ...] = ()  # the sizes that the ONNX file leaves open


def minilm(seeded: bool = False, length: int = 128) -> Model:
    """One sentence of `length` tokens, the last eighth padding. `seeded` replaces the real weights."""
    weights = minilm_weights() if seeded else minilm_example.load()
    network = partial(minilm_example.network, weights=weights, batch=1, length=length)
    mask = (np.arange(length) < length - length // 8).astype(np.int64)[np.newaxis]
    ids = Seeded(1).generator.integers(1000, 30000, mask.shape) * mask
    inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(mask)}
    if seeded:
        return recorded(f"minilm-seeded-{length}", network, inputs)
    path = model_file(MINILM_ONNX, "onnx/model.onnx")
    return Model(network, path, inputs, (("batch_size", 1), ("sequence_length", length)))


def resnet18(seeded: bool = False) -> Model:
    weights = resnet18_weights() if seeded else resnet18_example.load()
    network = partial(resnet18_example.network, weights=weights)
    return recorded("resnet18-seeded" if seeded else "resnet18", network, _image())


def depthwise() -> Model:
    network = Depthwise()
    record(network)  # The first call draws the weights, which a timed build should not include.
    return recorded("depthwise", network, _image())


def recorded(name: str, network: Network, inputs: Arrays) -> Model:
    """Make a model whose ONNX file is written from the network itself."""
    return Model(network, cached(name, lambda: record(network)), inputs)


def cached(name: str, make: Callable[[], onnx.ModelProto], sources: Sequence[Path] = _SOURCES) -> Path:
    """Return an ONNX file in the user's cache, written anew when any of `sources` changes."""
    version = hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()[:12]
    path = cache_folder() / "models" / name / f"{version}.onnx"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        for stale in path.parent.glob("*.onnx"):
            stale.unlink(missing_ok=True)
        unfinished = path.with_suffix(f".{os.getpid()}")
        unfinished.write_bytes(make().SerializeToString())
        unfinished.replace(path)
    return path


def reference(path: Path, inputs: Arrays) -> Arrays:
    """Run an ONNX file on onnxruntime's CPU provider."""
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(names, inputs), strict=True))


def data_type_of(array: Array) -> DataType:
    return cast(DataType, array.dtype.name)


def _image() -> Arrays:
    return {"image": Seeded(1).normal(1, 3, resnet18_example.SIDE, resnet18_example.SIDE)}
