"""Models of other kinds, as their publishers ship them on PyPI. Only their open sizes are fixed."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
from PIL import Image, ImageDraw, ImageFont

from examples.common import Array
from harness.models.catalog import Arrays, cached
from harness.models.seeded import Seeded
from webnn_py.cli.downloads import Pin, fetch, pip_download
from webnn_py.cli.files import read_zip

_RAPID_OCR = Pin(
    "rapidocr_onnxruntime-1.4.4-py3-none-any.whl",
    14_915_192,
    "971d7d5f223a7a808662229df1ef69893809d8457d834e6373d3854bc1782cbf",
    lambda folder: [*pip_download("rapidocr-onnxruntime==1.4.4", "any", folder), "--ignore-requires-python"],
)
_BASIC_PITCH = Pin(
    "basic_pitch-0.4.0-py2.py3-none-any.whl",
    758_279,
    "738adb503aae7fdfc7d1e1511aa0ce35052315f260a19531ef4c356708425db0",
    partial(pip_download, "basic-pitch==0.4.0", "any"),
)


class ModelFile(NamedTuple):
    """A model that exists only as a file, with inputs for it."""

    onnx: Path
    inputs: Arrays
    free_dimensions: tuple[tuple[str, int], ...] = ()


class Published(NamedTuple):
    wheel: Pin
    member: str
    input: Callable[[], Array]

    def load(self) -> ModelFile:
        path = cached(Path(self.member).stem, self._of_fixed_size, [Path(__file__)])
        (port,) = onnx.load(path).graph.input
        return ModelFile(path, {port.name: self.input()})

    def _of_fixed_size(self) -> onnx.ModelProto:
        model = onnx.load_from_string(read_zip(fetch(self.wheel))[self.member])
        (port,) = model.graph.input
        for dimension, size in zip(port.type.tensor_type.shape.dim, self.input().shape, strict=True):
            dimension.dim_value = size
        return model


def _printed(height: int, width: int) -> Array:
    """Lines of text. In noise a detector finds nothing, and then any code that gives zeros would pass the check."""
    page = Image.new("RGB", (width, height), "white")
    lines = "Pack my box with five dozen jugs\n" * (height // 40)
    ImageDraw.Draw(page).multiline_text((8, 4), lines, "black", ImageFont.load_default(32))
    return np.ascontiguousarray((np.asarray(page, np.float32) / 127.5 - 1).transpose(2, 0, 1)[np.newaxis])


def _noise(samples: int) -> Array:
    return Seeded(1).normal(1, samples, 1)


_OCR = "rapidocr_onnxruntime/models/ch_PP-OCRv4"
PUBLISHED = {
    "text-detector": Published(_RAPID_OCR, f"{_OCR}_det_infer.onnx", partial(_printed, 480, 640)),
    "text-reader": Published(_RAPID_OCR, f"{_OCR}_rec_infer.onnx", partial(_printed, 48, 320)),
    "basic-pitch": Published(_BASIC_PITCH, "basic_pitch/saved_models/icassp_2022/nmp.onnx", partial(_noise, 43844)),
}
