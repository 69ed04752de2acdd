"""The image classification page."""

import json

import numpy as np
import pytest
from PIL import Image

from harness.models import catalog

DROP = """async (name) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([await (await fetch("../vendor/tripod.png")).blob()], name));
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


def test_without_webgpu_it_runs_on_the_cpu_and_matches_onnxruntime(demo, cat):
    assert demo.text("#adapter") == "WebAssembly on the CPU, because this environment has no WebGPU."
    check_top_five(demo, *cat)
    assert "tabby" in demo.ranking()


@pytest.mark.slow
def test_switching_to_webgpu_classifies_the_same_picture_again(visit, cat):
    demo = visit("classify/?backend=cpu")
    check_top_five(demo, *cat)
    on_cpu = demo.ranking()
    demo.switch("WebGPU")
    assert demo.ranking() == pytest.approx(cat[1], rel=1e-3)
    assert demo.ranking() != on_cpu  # Rounding tells the backends apart.
    assert demo.page.url.endswith("?backend=gpu")


@pytest.mark.parametrize(("tabs", "name"), [(1, "Egyptian cat"), (2, "espresso"), (3, "tripod")])
def test_each_sample_is_known_to_the_model_and_its_result_comes_onto_a_phones_screen(demo, tabs, name):
    assert not demo.overflows_a_phone()
    demo.page.evaluate("scrollTo(0, 0)")
    demo.page.focus("#file")
    for key in [*["Tab"] * tabs, "Enter"]:
        demo.page.keyboard.press(key)
    demo.finish()
    assert demo.ranking()[name] > 0.5
    assert demo.on_screen("#ranking")


def test_a_dropped_file_is_classified(demo):
    demo.page.evaluate(DROP, "holiday.png")
    demo.finish()
    assert demo.page.get_attribute("#picture", "aria-label") == "holiday.png"
    assert next(iter(demo.ranking())) == "tripod"


def test_a_file_that_is_no_picture_is_named_as_text_and_the_page_recovers(demo, cat):
    demo.page.set_input_files("#file", {"name": "<b>x.png", "mimeType": "image/png", "buffer": b"words"})
    assert demo.outcome().startswith("<b>x.png is not a picture")
    assert demo.page.locator("#retry").is_hidden()
    assert not demo.overflows_a_phone()
    for height in (0, 10_000):
        demo.page.evaluate("height => scrollTo(0, height)", height)
        assert demo.on_screen("#failure")
    check_top_five(demo, *cat)


def test_after_a_file_that_is_no_picture_another_backend_classifies_the_last_good_one(demo, cat):
    check_top_five(demo, *cat)
    demo.page.set_input_files("#file", {"name": "x.png", "mimeType": "image/png", "buffer": b"words"})
    assert demo.outcome().startswith("x.png is not a picture")
    demo.switch("CPU")
    assert demo.ranking() == pytest.approx(cat[1], rel=1e-3)
