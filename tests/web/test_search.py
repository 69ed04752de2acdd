"""The semantic search page."""

import numpy as np
import pytest

from examples import minilm
from examples.common import model_file
from harness.models import catalog

QUERY = "an animal that purrs"
PASSAGES = ["Shares fell on Monday.", "<i>The cat sleeps</i> on the sofa."]


@pytest.fixture(scope="module")
def expected():
    """Each passage's score by the native tokenizer and onnxruntime, best first."""
    tokens = minilm.tokenize([QUERY, *PASSAGES], catalog.MINILM_ONNX)
    states = catalog.reference(model_file(catalog.MINILM_ONNX, "onnx/model.onnx"), tokens)["last_hidden_state"]
    sums = (states * tokens["attention_mask"][..., np.newaxis]).sum(axis=1)
    query, *vectors = sums / np.linalg.norm(sums, axis=1, keepdims=True)
    return dict(sorted(zip(PASSAGES, vectors @ query, strict=True), key=lambda entry: -entry[1]))


@pytest.fixture(scope="module")
def demo(visiting):
    with visiting("search/") as demo:
        demo.finish()
        assert demo.text("#adapter").startswith("NumPy on the CPU, because the only WebGPU adapter")
        assert {passage.split()[0] for passage in list(demo.ranking())[:2]} == {"Steep", "Grind"}
        yield demo


def search(demo, query, passages):
    demo.page.fill("#passages", "\n".join(passages))
    demo.page.fill("#query", query)
    demo.page.press("#query", "Enter")
    return demo.outcome()


def test_the_users_text_is_ranked_as_onnxruntime_ranks_it(demo, expected):
    assert search(demo, QUERY, [*PASSAGES, " ", PASSAGES[0]]) == ""
    assert list(demo.ranking()) == list(expected) == PASSAGES[::-1]
    assert demo.ranking() == pytest.approx(expected, abs=1e-3)
    assert not demo.overflows_a_phone()


def test_the_end_of_a_long_passage_counts(demo):
    start = "Shares fell on Monday. " * 13
    passages = [start + "Bonds rose on Friday. " * 6, start + "The cat purrs and sleeps. " * 5]
    assert search(demo, QUERY, passages) == ""
    scores = demo.ranking()
    assert scores[passages[1].strip()] > scores[passages[0].strip()] + 0.1


def test_an_empty_query_or_text_is_asked_for(demo):
    assert search(demo, " ", PASSAGES) == "Type something to look for."
    assert search(demo, QUERY, []).startswith("Give some text")


@pytest.mark.slow
def test_webgpu_gives_the_same_scores(demo, expected):
    assert search(demo, QUERY, PASSAGES) == ""
    on_numpy = demo.ranking()
    demo.switch("WebGPU")
    assert demo.ranking() == pytest.approx(expected, abs=1e-3)
    assert demo.ranking() != on_numpy  # Rounding tells the backends apart.
