"""The image classification page, and through it how every page gets a model."""

import json
from urllib.parse import urljoin

import numpy as np
import pytest
from PIL import Image

from examples import resnet18
from examples.common import model_file
from harness.models import catalog

DROP = """async (name) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([await (await fetch("../vendor/rocket.jpg")).blob()], name));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""


@pytest.fixture(scope="module")
def demo(visiting):
    with visiting("classify/", webgpu=False) as demo:
        demo.finish()
        yield demo


@pytest.fixture(scope="module")
def cat(site, tmp_path_factory):
    """A picture that the page need not scale, and the five best classes that onnxruntime gives it."""
    path = tmp_path_factory.mktemp("pictures") / "square.png"
    picture = Image.open(site / "vendor/cat.png").convert("RGB").crop((100, 0, 400, 300)).resize((224, 224))
    picture.save(path)
    image = (np.asarray(picture) / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    inputs = {"image": image.transpose(2, 0, 1)[np.newaxis].astype(np.float32)}
    odds = np.exp(catalog.reference(catalog.resnet18().onnx, inputs)["logits"][0])
    names = json.loads((site / "vendor/imagenet.json").read_text())
    return path, {names[index]: odds[index] / odds.sum() for index in np.argsort(-odds)[:5]}


def check_top_five(demo, path, expected):
    demo.page.set_input_files("#file", path)
    demo.finish()
    assert list(demo.ranking()) == list(expected)
    assert demo.ranking() == pytest.approx(expected, rel=1e-3)


def test_without_webgpu_it_runs_on_numpy_and_matches_onnxruntime(demo, cat):
    assert demo.text("#adapter") == "NumPy on the CPU, because this environment has no WebGPU."
    check_top_five(demo, *cat)
    assert "tabby" in demo.ranking()


@pytest.mark.slow
def test_switching_to_webgpu_classifies_the_same_picture_again(visit, cat):
    demo = visit("classify/?backend=cpu")
    check_top_five(demo, *cat)
    on_numpy = demo.ranking()
    demo.switch("WebGPU")
    assert demo.ranking() == pytest.approx(cat[1], rel=1e-3)
    assert demo.ranking() != on_numpy  # Rounding tells the backends apart.
    assert demo.page.url.endswith("?backend=gpu")


def test_a_sample_can_be_chosen_by_keyboard_on_a_phone(demo):
    demo.page.focus("#file")
    for key in ["Tab", "Tab", "Enter"]:
        demo.page.keyboard.press(key)
    demo.finish()
    assert next(iter(demo.ranking())) == "espresso"
    assert not demo.overflows_a_phone()


def test_a_dropped_file_is_classified(demo):
    demo.page.evaluate(DROP, "launch.jpg")
    demo.finish()
    assert demo.page.get_attribute("#picture", "aria-label") == "launch.jpg"
    assert {"missile", "projectile"} & demo.ranking().keys()


def test_a_file_that_is_no_picture_is_named_as_text_and_the_page_recovers(demo, cat):
    demo.page.set_input_files("#file", {"name": "<b>x.png", "mimeType": "image/png", "buffer": b"words"})
    assert demo.outcome().startswith("<b>x.png is not a picture")
    check_top_five(demo, *cat)


def test_a_model_from_the_hub_shows_progress_and_is_downloaded_once(visit):
    requests = []

    def hub(route):
        requests.append(route.request.url)
        local = urljoin(route.request.frame.url, f"../models/{resnet18.MODEL}/model.safetensors")
        route.fulfill(status=302, headers={"Location": local, "Access-Control-Allow-Origin": "*"})

    def prepare(page):
        page.route("**/site.json", lambda route: route.fulfill(json={"models": False}))
        page.route("https://huggingface.co/**", hub)
        page.add_init_script("""globalThis.said = new Set();
            new MutationObserver(() => said.add(document.querySelector("#activity")?.textContent))
              .observe(document, { subtree: true, childList: true })""")

    demo = visit("classify/?backend=cpu", prepare=prepare)
    demo.finish()
    steps = {"Downloading pyodide.asm.wasm", "Downloading model.safetensors", "Compiling ResNet-18"}
    assert steps <= set(demo.page.evaluate("[...said]"))
    demo.page.evaluate("document.querySelector('#backend').dispatchEvent(new Event('change'))")
    demo.finish()
    assert "tabby" in demo.ranking()
    [url] = requests
    assert url.startswith(f"https://huggingface.co/{resnet18.MODEL}/resolve/")


def test_a_missing_or_damaged_model_is_explained_and_tried_again(visit):
    weights = model_file(resnet18.MODEL, "model.safetensors").read_bytes()
    answers = [{"status": 404}, {"body": "<html>Sign in</html>"}, {"body": weights[:20_000]}]

    def prepare(page):
        page.route("**/model.safetensors", lambda route: route.fulfill(**answers.pop(0)))

    demo = visit("classify/?backend=gpu", prepare=prepare)
    assert demo.outcome().endswith("models/timm/resnet18.a1_in1k/model.safetensors: the server answered 404.")
    assert "404" in demo.errors.pop()
    for explanation in ["not in the safetensors format", "cut short"]:
        demo.page.get_by_alt_text("A cat").click()
        assert explanation in demo.outcome()
