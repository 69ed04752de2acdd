"""An ONNX file that every contender in Chromium can run. jax-js has no BatchNormalization or GlobalAveragePool."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from harness.models.catalog import cached


def portable(path: Path) -> Path:
    """Return the file itself, or an equivalent without those operators."""
    if not {"BatchNormalization", "GlobalAveragePool"} & {node.op_type for node in onnx.load(path).graph.node}:
        return path
    return cached(f"{path.parent.name}-portable", partial(_rewritten, path), [path, Path(__file__)])


def _rewritten(path: Path) -> onnx.ModelProto:
    model = with_normalisations_folded(path)
    for node in model.graph.node:
        if node.op_type == "GlobalAveragePool":
            axes = numpy_helper.from_array(np.array([2, 3], np.int64), f"{node.output[0]}.axes")
            model.graph.initializer.append(axes)
            node.CopyFrom(helper.make_node("ReduceMean", [node.input[0], axes.name], node.output, node.name))
    return model


def with_normalisations_folded(path: Path) -> onnx.ModelProto:
    """onnxruntime's basic level folds each into its convolution, and brings in no operator of its own."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    with tempfile.TemporaryDirectory() as folder:
        options.optimized_model_filepath = str(Path(folder, "folded.onnx"))
        onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        return onnx.load(options.optimized_model_filepath)
