from pathlib import Path

import numpy as np
import pytest
from matplotlib.cbook import get_sample_data
from safetensors.numpy import save_file

import webnn_py as webnn
from examples import minilm, resnet18
from examples.common import model_file
from harness.models import catalog
from tests.graphs import context_on

PORTRAIT = Path(get_sample_data("grace_hopper.jpg", asfileobj=False))
BOW_TIE, MILITARY_UNIFORM, SUIT = 457, 652, 834
SENTENCES = ["A man is eating food.", "Someone has a meal, with some bread on the side.", "It rains."]


# A page runs this network on WGSL in any case.
@pytest.mark.parametrize("backend", ["numpy", pytest.param("wgsl", marks=pytest.mark.complete)])
def test_resnet18_matches_onnxruntime(backend):
    image = resnet18.read_picture(PORTRAIT)
    expected = catalog.reference(catalog.resnet18().onnx, {"image": image})["logits"]
    found = resnet18.classify(context_on(backend), resnet18.load(), image)
    np.testing.assert_allclose(found, expected, atol=1e-3, rtol=0)


def test_minilm_matches_the_published_onnx_file_on_a_padded_batch(context):
    tokens = minilm.tokenize(SENTENCES)
    assert not tokens["attention_mask"].all()
    expected = catalog.reference(model_file(catalog.MINILM_ONNX, "onnx/model.onnx"), tokens)
    builder = webnn.MLGraphBuilder(context)
    graph = builder.build(minilm.network(builder, minilm.load(), *tokens["input_ids"].shape))
    found = context.compute(graph, tokens)
    np.testing.assert_allclose(found["last_hidden_state"], expected["last_hidden_state"], atol=1e-3, rtol=0)


@pytest.mark.slow
def test_the_depthwise_network_matches_onnxruntime(context):
    model = catalog.depthwise()
    expected = catalog.reference(model.onnx, model.inputs)["logits"]
    builder = webnn.MLGraphBuilder(context)
    found = context.compute(builder.build(model.network(builder)), model.inputs)["logits"]
    assert expected.std() > 0.5
    np.testing.assert_allclose(found, expected, atol=1e-3, rtol=0)


def test_resnet18_recognises_a_photograph_with_weights_from_a_folder(capsys):
    folder = model_file(resnet18.MODEL, "model.safetensors").parent
    resnet18.main(["--backend", "cpu", "--model", str(folder), str(PORTRAIT)])
    output = capsys.readouterr()
    assert {int(line.split()[-1]) for line in output.out.splitlines()[:3]} == {
        BOW_TIE,
        MILITARY_UNIFORM,
        SUIT,
    }
    assert "Running on numpy" in output.err


def test_minilm_puts_the_paraphrase_first(capsys):
    query, paraphrase, unrelated = SENTENCES
    minilm.main(["--backend", "cpu", query, unrelated, paraphrase])
    assert [line[8:] for line in capsys.readouterr().out.splitlines()] == [paraphrase, unrelated]


def test_bad_files_are_named(tmp_path):
    def refusal(picture=PORTRAIT, model=tmp_path):
        with pytest.raises(SystemExit) as caught:
            resnet18.main(["--backend", "cpu", "--model", str(model), str(picture)])
        return str(caught.value)

    assert "absent.jpg" in refusal(picture=tmp_path / "absent.jpg")
    assert "neither a folder nor a Hugging Face name" in refusal(model=tmp_path / "absent")
    assert "has no model.safetensors" in refusal()
    (tmp_path / "model.safetensors").write_text("not weights")
    assert "is not a safetensors file" in refusal()
    save_file({"other": np.zeros(1)}, tmp_path / "model.safetensors")
    assert "is not a ResNet-18" in refusal()
