"""The models in 8 bits: one quantised statically, and one whose file quantises its activations as it runs."""

import tempfile
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import onnx

from examples.common import model_file
from harness.models import catalog
from harness.models.catalog import Model

from .portable import with_normalisations_folded
from .published import ModelFile


def minilm() -> ModelFile:
    """The file that transformers.js loads on a CPU by default."""
    model = catalog.minilm()
    return ModelFile(model_file(catalog.MINILM_ONNX, "onnx/model_quantized.onnx"), model.inputs, model.free_dimensions)


def resnet18(seeded: bool) -> ModelFile:
    """In QDQ form, with a scale for each channel of the weights, calibrated on the input that is timed."""
    model = catalog.resnet18(seeded)
    name = f"{model.onnx.parent.name}-int8"
    return ModelFile(catalog.cached(name, partial(_quantised, model), [model.onnx, Path(__file__)]), model.inputs)


def _quantised(model: Model) -> onnx.ModelProto:
    from onnxruntime.quantization import QuantType, quantize_static

    calibration = SimpleNamespace(get_next=partial(next, iter([model.inputs]), None))
    with tempfile.TemporaryDirectory() as folder:
        source, result = Path(folder, "float.onnx"), Path(folder, "int8.onnx")
        onnx.save(with_normalisations_folded(model.onnx), source)
        # onnxruntime-web's integer kernels take unsigned activations, so that is the file on which it does best.
        quantize_static(source, result, calibration, per_channel=True, activation_type=QuantType.QUInt8)
        return onnx.load(result)
