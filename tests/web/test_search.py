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
        assert demo.text("#adapter").startswith("WebAssembly on the CPU, because the only WebGPU adapter")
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


OTHER_SCRIPTS = ["猫在沙发上睡觉。", "고양이가 소파에서 잔다.", "แมวนอนบนโซฟา", "🐈 💤"]
OTHER_LANGUAGES = ["Mon animal est malade", "Wo ist der Bahnhof", "El gato duerme"]


@pytest.mark.parametrize("text", OTHER_SCRIPTS + OTHER_LANGUAGES)
def test_text_that_the_model_cannot_read_is_warned_of(demo, text):
    assert "English" in demo.text(".lead")
    for query, passages in [(QUERY, [PASSAGES[0], text]), (text, PASSAGES)]:
        assert search(demo, query, passages) == ""
        assert f"“{text}” may be something else." in demo.text("#warning")
    assert search(demo, QUERY, PASSAGES) == demo.text("#warning") == ""


def test_terse_english_is_not_warned_of(demo):
    assert search(demo, "a hotel", ["pasta recipe", "panda video", "GPU kernel fusion"]) == demo.text("#warning") == ""


def test_a_cut_ranking_says_so_and_an_edit_takes_it_away(demo):
    assert search(demo, QUERY, [f"Room {number}" for number in range(11)]) == ""
    assert (len(demo.ranking()), demo.text("#count")) == (10, "The closest 10 of 11 passages.")
    demo.page.fill("#query", "a hotel")
    assert (demo.ranking(), demo.state()) == ({}, "outdated")


def test_text_that_the_browser_will_not_keep_is_warned_of(demo):
    demo.page.evaluate("() => { globalThis.store = Storage.prototype.setItem; Storage.prototype.setItem = null; }")
    demo.page.fill("#query", "lost")
    assert demo.page.locator("#unsaved").is_visible()
    demo.page.evaluate("() => { Storage.prototype.setItem = store; }")
    demo.page.fill("#query", "kept")
    assert demo.page.locator("#unsaved").is_hidden()


@pytest.mark.slow
def test_a_long_search_is_stopped_or_replaced_by_a_newer_one(demo):
    demo.page.fill("#passages", "\n".join(f"Passage {number}" for number in range(2000)))
    demo.press("Search")
    demo.wait_for("Reading the passages")
    demo.press("Stop")
    assert (demo.text("#activity"), demo.ranking()) == ("Stopped", {})
    demo.press("Retry")
    demo.wait_for("Reading the passages")
    assert search(demo, QUERY, PASSAGES) == ""
    assert list(demo.ranking()) == PASSAGES[::-1]


@pytest.mark.slow
def test_retry_mends_each_library_that_failed_to_load_and_back_or_a_reload_keeps_the_text(visit, expected):
    libraries = ["ort.webgpu.min.mjs", "ort-wasm-simd-threaded.asyncify.mjs", "tokenizers.min.mjs"]

    def prepare(page):
        for name in libraries:
            page.route(f"**/{name}", lambda route: route.fulfill(status=503), times=2)

    demo = visit("search/?backend=cpu", prepare=prepare)
    for name in libraries:
        assert demo.outcome() == f"Could not download {name}. Check your connection, then retry."
        demo.press("Retry")
    demo.forgive("503")
    assert search(demo, QUERY, PASSAGES) == ""
    demo.page.locator("nav").get_by_text("Manual").click()
    demo.page.locator("article h1").wait_for()
    demo.page.go_back()
    demo.finish()
    assert demo.page.input_value("#query") == QUERY
    demo.reload()
    assert demo.ranking() == pytest.approx(expected, abs=1e-3)


@pytest.mark.slow
def test_webgpu_gives_the_same_scores_to_the_text_that_is_on_the_screen(demo, expected):
    assert search(demo, QUERY, PASSAGES) == ""
    on_cpu = demo.ranking()
    assert search(demo, "another query", ["Other text"]) == ""
    demo.page.fill("#query", QUERY)
    demo.page.fill("#passages", "\n".join(PASSAGES))
    demo.switch("WebGPU")
    assert demo.ranking() == pytest.approx(expected, abs=1e-3)
    assert demo.ranking() != on_cpu  # Rounding tells the backends apart.
