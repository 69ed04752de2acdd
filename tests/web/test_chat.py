"""The chat page, mostly with a stand-in model that writes letters until it is stopped."""

import numpy as np
import pytest

from examples.chat.conversation import MODEL, SYSTEM
from examples.common import model_file
from harness.models import tiny_chat

CHECKED = 8  # tokens of a reply
# Presses Stop from inside the page, since the stand-in fills its window faster than a test can.
STOP_AFTER = """(count) => new MutationObserver((_, observer) => {
  if (document.querySelector("#turns li:last-child").textContent.length < count) return;
  observer.disconnect();
  document.querySelector("#stop").click();
}).observe(document.querySelector("#turns"), { subtree: true, childList: true })"""
# Leaves the scores that the page last read in `logits`.
SPY = """() => {
  const { readTensor } = MLContext.prototype;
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
    return opened


def say(demo, message):
    demo.page.fill("#message", message)
    demo.page.press("#message", "Enter")
    return demo.outcome()


def turns(demo):
    return demo.page.locator("#turns li").all_text_contents()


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
    assert not demo.overflows_a_phone()
    demo.press("New chat")
    demo.page.evaluate("scrollTo(0, 0)")
    assert demo.on_screen("#message")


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
def test_smollm2_from_the_hub_answers_and_remembers(visit, host):
    for name in ("config.json", "tokenizer.json", "model.safetensors"):
        host.mount(f"/hub/{name}", model_file(MODEL, name))

    def hub(route):
        location = f"{host.url}/hub/{route.request.url.rpartition('/')[2]}"
        route.fulfill(status=302, headers={"Location": location, "Access-Control-Allow-Origin": "*"})

    def prepare(page):
        page.route("**/site.json", lambda route: route.fulfill(json={"models": False}))
        page.route(f"https://huggingface.co/{MODEL}/resolve/**", hub)

    demo = visit("chat/?backend=cpu", prepare=prepare)
    for question, word in [("What is the capital of France?", "Paris"), ("And of Italy?", "Rome")]:
        assert say(demo, question) == ""
        assert word in turns(demo)[-1]
