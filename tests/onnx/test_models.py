"""Whole models against onnxruntime, each at more than one size."""

from pathlib import Path

import numpy as np
import onnx
import pytest

from examples.common import model_file
from harness.models import catalog, language
from tests.graphs import context_on
from tests.onnx.small_models import assert_matches_onnxruntime, assert_same, normal, reference
from webnn_py import MLGraphBuilder
from webnn_py.onnx import load

EXPORTS = Path(__file__).with_name("exports")

# Their shaders take a software driver up to a minute to compile, and MiniLM and SmolLM2 meet WGSL in any case.
RARELY_ON_WGSL = pytest.mark.parametrize("backend", ["numpy", "wasm", pytest.param("wgsl", marks=pytest.mark.complete)])


def sentences(batch, length):
    """The last sentence of several ends in padding."""
    mask = np.ones((batch, length), np.int64)
    mask[1:, -3:] = 0
    ids = np.random.default_rng(length).integers(1000, 30000, mask.shape) * mask
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * mask}


@pytest.mark.slow
@pytest.mark.parametrize("exporter", ["torchscript", "dynamo"])
@pytest.mark.parametrize(("name", "shape"), [("vit", (3, 24, 24)), ("whisper-encoder", (10, 30))])
@RARELY_ON_WGSL
def test_what_pytorch_exports(name, shape, exporter, backend):
    model, generator = (
        onnx.parser.parse_model((EXPORTS / f"{name}-{exporter}.onnxtxt").read_text()),
        np.random.default_rng(0),
    )
    for weight in model.graph.input[1:]:
        values = generator.normal(0, 0.3, [size.dim_value for size in weight.type.tensor_type.shape.dim])
        model.graph.initializer.append(onnx.numpy_helper.from_array(values.astype(np.float32), weight.name))
    del model.graph.input[1:]
    assert_matches_onnxruntime(context_on(backend), model, *({"x": normal(batch, *shape)} for batch in (1, 3)))


@pytest.mark.slow
def test_minilm(context, compiled):
    assert_matches_onnxruntime(context, catalog.minilm().onnx, sentences(1, 9), sentences(2, 24), sentences(2, 19))
    assert (len(compiled.traces), len(compiled.plans), len(compiled.traces[1].graph.attentions)) == (2, 2, 6)


@pytest.mark.slow
@RARELY_ON_WGSL
def test_quantised_minilm_from_each_quantisation_to_the_next(backend):
    """An activation between two steps turns a last bit into a whole step, so both sides start from the same ones."""
    model = onnx.load(model_file(catalog.MINILM_ONNX, "onnx/model_quantized.onnx"))
    cuts = {node.input[0]: node for node in model.graph.node if node.op_type == "DynamicQuantizeLinear"}
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in cuts)
    whole = reference(model)
    for name, node in cuts.items():
        node.input[0] = f"given {name}"
        model.graph.input.append(onnx.helper.make_tensor_value_info(node.input[0], onnx.TensorProto.FLOAT, None))
    pieces = load(model, context_on(backend))
    for inputs in (sentences(1, 9), sentences(2, 24)):
        wanted = whole(inputs)
        assert_same(pieces.run(inputs | {f"given {name}": wanted[name] for name in cuts}), wanted)


@pytest.mark.slow
def test_quantised_minilm_is_much_closer_to_onnxruntime_than_either_is_to_float32(context):
    path, inputs = model_file(catalog.MINILM_ONNX, "onnx/model_quantized.onnx"), sentences(1, 9)
    runs = load(path, context).run, reference(path), reference(catalog.minilm().onnx)
    found, wanted, ideal = (run(inputs)["last_hidden_state"] for run in runs)
    assert np.linalg.norm(found - wanted) < np.linalg.norm(wanted - ideal) / 4


@pytest.mark.slow
@RARELY_ON_WGSL
def test_resnet18(backend, compiled):
    model = onnx.load(catalog.resnet18().onnx)
    height, width = model.graph.input[0].type.tensor_type.shape.dim[2:]
    height.dim_param, width.dim_param = "height", "width"
    sizes = [(64, 64), (97, 66), (100, 75)]
    assert_matches_onnxruntime(context_on(backend), model, *({"image": normal(1, 3, *size)} for size in sizes))
    assert (len(compiled.traces), len(compiled.plans)) == (2, 2)


@pytest.mark.slow
@pytest.mark.parametrize(("precision", "tolerance"), [("q4", 1e-5), ("q4f16", 1e-2)])
def test_smollm2_reads_a_prompt_and_continues_it(precision, tolerance, context):
    path = language.smollm2(precision, layers=2)
    model, expected, length = load(path, context), reference(path), 0
    cache = {name: np.zeros((1, 3, 0, 64), port.dtype) for name, port in model.inputs.items() if "past" in name}
    for tokens in ([1, 4093, 198, 1780, 314], [260]):
        positions = length + np.arange(len(tokens))
        length += len(tokens)
        inputs = {"input_ids": [tokens], "position_ids": [positions], "attention_mask": [[1] * length]}
        inputs = {name: np.array(values) for name, values in inputs.items()} | cache
        outputs = model.run(inputs)
        assert_same(outputs, expected(inputs), tolerance)
        cache = {name: outputs[name.replace("past_key_values", "present")] for name in cache}


@pytest.mark.slow
def test_smollm2_keeps_its_cache_in_place(compiled):
    path = language.smollm2("q4", layers=2)
    model, expected = load(path, context_on("numpy"), state={"present.*": "past_key_values.*"}), reference(path)
    tokens, cache = np.array([[1, 4093, 198, 1780, 314, 260, 3575]]), normal(1, 3, 0, 64)
    whole = {"input_ids": tokens, "position_ids": np.arange(7)[None], "attention_mask": np.ones_like(tokens)}
    logits = expected(whole | {f"past_key_values.{i}.{part}": cache for i in (0, 1) for part in ("key", "value")})
    for start, end in [(0, 4), (4, 5), (5, 6), (6, 7)]:
        inputs = {name: array[:, start:end] for name, array in whole.items()} | {"attention_mask": [[1] * end]}
        assert_same(model.run(inputs), {"logits": logits["logits"][:, start:end]})
    assert ([len(plan.in_place) for plan in compiled.plans], len(compiled.traces[1].graph.attentions)) == ([0, 4], 2)


@pytest.mark.slow
@pytest.mark.parametrize("make", [catalog.minilm, catalog.resnet18, catalog.depthwise])
def test_a_file_takes_no_more_kernels_than_the_same_network_built_by_hand(make, context):
    model, builder = make(), MLGraphBuilder(context)
    by_hand = builder.build(model.network(builder))
    assert len(load(model.onnx, context).prepare(model.inputs).inspect()) <= len(by_hand.inspect())
