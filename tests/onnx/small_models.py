"""Models of a node or a few, and onnxruntime's results for them."""

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from webnn_py.onnx import load


class Fixed:
    """Marks an array as an initializer, rather than an input."""

    def __init__(self, values, dtype=None):
        self.array = np.asarray(values, dtype)


def normal(*shape, dtype=np.float32):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def integers(dtype, *shape):
    return np.random.default_rng(shape).integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def int32(*values):
    return np.array(values, np.int32)


def parse(text, opset=21, **weights):
    """Make a model from a graph in ONNX's text format."""
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}, "com.microsoft": 1]> model {text}')
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in weights.items())
    return model


def one_node(op, *inputs, opset=21, outputs=1, **attributes):
    """Return a model and its inputs. None leaves an input out."""
    domain, _, op_type = op.rpartition(".")
    names = ["" if value is None else f"x{index}" for index, value in enumerate(inputs)]
    feeds = {name: value for name, value in zip(names, inputs, strict=True) if isinstance(value, np.ndarray)}
    weights = {name: value.array for name, value in zip(names, inputs, strict=True) if isinstance(value, Fixed)}
    model = parse("() => () {}", opset, **weights)
    results = [f"y{index}" for index in range(outputs)]
    model.graph.node.append(helper.make_node(op_type, names, results, domain=domain, **attributes))
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in results)
    for name, array in feeds.items():
        element_type = helper.np_dtype_to_tensor_dtype(array.dtype)
        model.graph.input.append(helper.make_tensor_value_info(name, element_type, array.shape))
    return model, feeds


def reference(model):
    """Return a function that runs a model, or the file of one, as it is written."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    session = onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return lambda inputs: dict(zip(names, session.run(names, inputs), strict=True))


def assert_same(found, wanted, tolerance=1e-5):
    """Integers must be equal. Floats may differ by `tolerance` times the largest, or that much if it is below 1."""
    assert list(found) == list(wanted)
    for name, array in wanted.items():
        assert (found[name].dtype, found[name].shape) == (array.dtype, array.shape), name
        if array.dtype.kind == "f":
            largest = float(np.abs(array[np.isfinite(array)]).max(initial=1))
            np.testing.assert_allclose(found[name], array, rtol=0, atol=tolerance * largest, err_msg=name)
        else:
            np.testing.assert_array_equal(found[name], array, err_msg=name)


def assert_matches_onnxruntime(context, model, *runs, tolerance=1e-5):
    loaded, expected = load(model, context), reference(model)
    for inputs in runs:
        assert_same(loaded.run(inputs), expected(inputs), tolerance)
