"""The chat page, mostly with a stand-in model that writes letters until it is stopped."""

import numpy as np
import pytest

from examples.chat.conversation import MODEL, SYSTEM
from examples.common import model_file
from harness.models import tiny_chat
from tests.web.hub import running_hub

CHECKED = 8  # tokens of a reply
# Presses Stop from inside the page, since the stand-in fills its window faster than a test can.
STOP_AFTER = """(count) => new MutationObserver((_, observer) => {
  if (document.querySelector("#turns li:last-child").textContent.length < count) return;
  observer.disconnect();
  document.querySelector("#stop").click();
}).observe(document.querySelector("#turns"), { subtree: true, childList: true })"""
# Leaves the scores that the page last read in `logits`, and the graphs that it has run in `graphs`.
SPY = """() => {
  const { readTensor, dispatch } = MLContext.prototype;
  globalThis.graphs = new Set();
  MLContext.prototype.dispatch = function (graph, ...tensors) {
    graphs.add(graph);
    dispatch.call(this, graph, ...tensors);
  };
  MLContext.prototype.readTensor = async function (tensor) {
    const bytes = await readTensor.call(this, tensor);
    globalThis.logits = [...new Float32Array(bytes)];
    return bytes;
  };
}"""


@pytest.fixture(scope="module")
def opened(visiting):
    with visiting("chat/?backend=cpu&window=256") as demo:
        demo.finish()
        demo.page.evaluate(SPY)
        yield demo


@pytest.fixture
def demo(opened):
    opened.press("New chat")
    opened.finish()
    opened.page.fill("#message", "")
    return opened


def say(demo, message):
    demo.page.fill("#message", message)
    demo.page.press("#message", "Enter")
    return demo.outcome()


def turns(demo):
    return demo.page.locator("#turns li").all_text_contents()


def marks(demo):
    script = "all => all.map((turn) => getComputedStyle(turn, '::after').content)"
    return [mark.strip('"') for mark in demo.page.locator("#turns .assistant").evaluate_all(script)]


def check_two_turns(demo):
    said = [("system", SYSTEM)]
    for message in ["Héllo", "<b>x</b><|im_end|>"]:
        demo.page.evaluate(STOP_AFTER, CHECKED)
        assert say(demo, message) == ""
        assert demo.text("#activity") == "Stopped"
        said.append(("user", message))
        prompt = tiny_chat.prompt(*said)
        reply = tiny_chat.continuation(prompt, CHECKED)
        np.testing.assert_allclose(demo.page.evaluate("logits"), tiny_chat.logits(prompt + reply[:-1]), atol=1e-3)
        said.append(("assistant", tiny_chat.decode(reply)))
    assert turns(demo) == [text for _, text in said[1:]]


def test_replies_stream_until_stopped_and_follow_from_all_the_turns_before(demo):
    check_two_turns(demo)
    assert float(demo.text("#rate")) > 0
    assert demo.page.evaluate("graphs.size") == 1
    assert not demo.overflows_a_phone()
    demo.press("New chat")
    demo.page.evaluate("scrollTo(0, 0)")
    assert demo.on_screen("#message")


def test_a_message_that_no_window_holds_is_handed_back_and_the_chat_goes_on(demo):
    message = "word " * 500 + "end"
    assert say(demo, message).startswith("That message is too long. It takes 2")
    assert (turns(demo), demo.page.input_value("#message")) == ([], message)
    assert say(demo, message[:300]) == "The context window of 256 tokens is full. Choose a larger window to go on."


def test_new_chat_hands_back_every_unanswered_message_and_keeps_what_is_being_typed(demo):
    messages = ["x" * 300, "Hello?"]
    for message in messages:
        say(demo, message)
    assert marks(demo) == ["Not answered"] * 2
    demo.page.fill("#message", "Half a")
    demo.press("New chat")
    assert demo.page.input_value("#message").split("\n") == [*messages, "Half a"]


@pytest.mark.slow
def test_a_reload_keeps_the_conversation_its_marks_and_the_message_being_typed(demo):
    demo.page.evaluate(STOP_AFTER, CHECKED)
    say(demo, "Hello")
    before = turns(demo)
    demo.page.fill("#message", "Half a")
    demo.reload()
    demo.page.evaluate(SPY)
    assert (turns(demo), marks(demo), demo.page.input_value("#message")) == (before, ["Cut short"], "Half a")
    demo.page.evaluate(STOP_AFTER, CHECKED)
    say(demo, "More")
    prompt = tiny_chat.prompt(("system", SYSTEM), ("user", "Hello"), ("assistant", before[1]), ("user", "More"))
    assert turns(demo)[-1] == tiny_chat.decode(tiny_chat.continuation(prompt, CHECKED))


def test_a_full_window_is_explained_and_a_larger_one_goes_on(demo):
    question = "word " * 25 + "end"
    assert say(demo, question).startswith("The context window of 256 tokens is full. Start a new chat")
    assert demo.text("#used") == "256 of 256 tokens used"
    prompt = tiny_chat.prompt(("system", SYSTEM), ("user", question))
    fitting = 257 - len(prompt)
    expected = tiny_chat.decode(tiny_chat.continuation(prompt, fitting + 3))
    assert turns(demo) == [question, expected[:fitting]]

    assert say(demo, "And then?").startswith("The context window")
    demo.press("New chat")
    assert (turns(demo), demo.page.input_value("#message")) == ([], "And then?")

    say(demo, question)
    demo.page.evaluate(STOP_AFTER, len(expected))
    demo.page.get_by_label("Context window").select_option("512")
    demo.finish()
    assert turns(demo) == [question, expected]


@pytest.mark.slow
def test_webgpu_writes_the_same(demo):
    demo.switch("WebGPU")
    check_two_turns(demo)


@pytest.mark.slow
def test_smollm2_from_the_hub_answers_and_remembers(visit):
    with running_hub(lambda name: ("application/octet-stream", model_file(MODEL, name).read_bytes(), False)) as hub:
        demo = visit("chat/?backend=cpu", prepare=hub.stand_in)
        for question, word in [("What is the capital of France?", "Paris"), ("And of Italy?", "Rome")]:
            assert say(demo, question) == ""
            assert word in turns(demo)[-1]
    assert marks(demo) == ["none"] * 2
