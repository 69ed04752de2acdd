"""The live video page."""

from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

BARE_PAGE = """<!doctype html><link rel="icon" href="data:,"><p id="status" hidden></p>
<script src="../webnn/webnn.js"></script>"""

# Films a still of a cup in the bottom right corner of a grey field, and drops that on the page.
DROP_A_FILM = """async () => {
  const canvas = Object.assign(document.createElement("canvas"), { width: 320, height: 320 });
  const context = canvas.getContext("2d");
  const cup = await createImageBitmap(await (await fetch("../vendor/coffee.png")).blob());
  const stream = canvas.captureStream();
  const recorder = new MediaRecorder(stream, { mimeType: "video/webm;codecs=vp8", videoBitsPerSecond: 8e6 });
  const chunks = [];
  recorder.ondataavailable = ({ data }) => chunks.push(data);
  recorder.start(100);
  while (new Blob(chunks).size < 5000) {
    context.fillStyle = "rgb(200 200 200)";
    context.fillRect(0, 0, 320, 320);
    context.drawImage(cup, 100, 0, 400, 400, 130, 130, 190, 190);
    await new Promise((resolve) => setTimeout(resolve, 50));
  }
  await new Promise((resolve) => Object.assign(recorder, { onstop: resolve }).stop());
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File(chunks, "cup.webm", { type: "video/webm" }));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""

# Leaves the latest video element in `video`, and the latest camera in `stream`. `question`, if set, delays the camera.
SPY = """
  const { play } = HTMLMediaElement.prototype;
  HTMLMediaElement.prototype.play = function () {
    globalThis.video = this;
    return play.call(this);
  };
  const { getUserMedia } = MediaDevices.prototype;
  MediaDevices.prototype.getUserMedia = async function (wanted) {
    await globalThis.question?.promise;
    return (globalThis.stream = await getUserMedia.call(this, wanted));
  };
"""

# For a second, the next video plays but has no frame to give, as on a busy machine. `early` counts its draws then.
LATE_FRAME = """() => {
  const { createImageBitmap } = globalThis, { drawImage } = CanvasRenderingContext2D.prototype;
  let ready;
  const isBlank = (source) => source === video && performance.now() < (ready ??= performance.now() + 1000);
  globalThis.video = undefined;
  globalThis.early = 0;
  globalThis.createImageBitmap = (source, ...rest) =>
    isBlank(source) ? Promise.reject(new DOMException("", "InvalidStateError")) : createImageBitmap(source, ...rest);
  CanvasRenderingContext2D.prototype.drawImage = function (source, ...rest) {
    early += isBlank(source);
    drawImage.call(this, source, ...rest);
  };
}"""

# Chooses the CPU while the page is still waiting for a GPUDevice, which then comes in the middle of the next load.
CHANGE_OF_MIND = """async () => {
  const menu = document.querySelector("#backend"), { requestDevice } = GPUAdapter.prototype;
  const choose = (value) => Object.assign(menu, { value }).dispatchEvent(new Event("change"));
  await new Promise((chosen) => {
    GPUAdapter.prototype.requestDevice = function (options) {
      if (!options) chosen(choose("cpu"));
      return requestDevice.call(this, options);
    };
    choose("gpu");
  });
}"""


def pixels(page):
    return np.asarray(Image.open(BytesIO(page.locator("canvas").screenshot())).convert("RGB"), int)


def pause(demo):
    demo.page.get_by_role("button", name="Pause").press("Enter")
    demo.finish()


def watch_the_cup(demo):
    """Play the film, and return the picture once it is known to be lit in the right place."""
    demo.page.evaluate(DROP_A_FILM)
    demo.finish()
    assert demo.text("#activity") == "Playing cup.webm"
    demo.page.wait_for_function("Number(document.querySelector('#rate').textContent) > 0")
    pause(demo)
    assert next(iter(demo.ranking())) == "espresso"
    picture = pixels(demo.page)
    side = len(picture)
    # Far from the cup the grey is under the cold tint; the cup's white rim shows through.
    assert picture[side // 4, side // 10].max() < 110
    assert picture[side // 2 :, side // 2 :].sum(axis=2).max() > 600
    assert picture[side // 20, side // 28].tolist() == [255, 255, 255]  # the caption
    return picture


@pytest.mark.slow
def test_a_hundred_frames_read_nothing_back_upload_no_tensor_and_create_nothing_lasting(visit):
    def prepare(page):
        page.route("**/video/", lambda route: route.fulfill(body=BARE_PAGE, content_type="text/html"))
        page.route("**/frames.mjs", lambda route: route.fulfill(path=Path(__file__).with_name("frames.mjs")))

    page = visit("video/", prepare=prepare).page
    counts = page.evaluate("async () => (await import('./frames.mjs')).play(100)")
    each_frame = {"copyExternalImageToTexture": 1, "dispatch": 1, "exportToGPU": 3, "submit": 3}
    assert {name: counts.pop(name) / 100 for name in each_frame} == each_frame
    assert counts["pushErrorScope"] == counts["popErrorScope"]
    assert counts.keys() == {
        *("createCommandEncoder", "createBindGroup", "beginComputePass", "beginRenderPass", "finish"),
        *("pushErrorScope", "popErrorScope", "onSubmittedWorkDone"),
    }
    picture = pixels(page)
    corners = [picture[1, 1], picture[14, 1], picture[8, 14]]
    assert np.array_equal(corners, [[255 - 100, 255, 255], [255, 0, 255], [255, 255, 0]])


@pytest.fixture(scope="module")
def demo(visiting):
    with visiting("video/?side=160", webgpu=False, prepare=lambda page: page.add_init_script(SPY)) as demo:
        demo.finish()
        assert demo.text("#activity") == "Paused"  # since the visitor prefers reduced motion
        assert "tabby" in demo.ranking()
        yield demo


def test_without_webgpu_a_film_is_named_and_lit_on_the_cpu(demo):
    assert demo.text("#adapter").startswith("WebAssembly on the CPU")
    watch_the_cup(demo)


def test_a_film_is_not_drawn_before_it_has_a_frame(demo):
    demo.page.evaluate(LATE_FRAME)
    demo.page.evaluate(DROP_A_FILM)
    demo.finish()
    assert demo.text("#activity") == "Playing cup.webm"
    pause(demo)
    assert demo.page.evaluate("early") == 0


def test_pause_holds_the_film_and_a_fault_in_it_ends_the_playing(demo):
    demo.page.evaluate(DROP_A_FILM)
    demo.finish()
    pause(demo)
    assert demo.page.evaluate("video.paused")
    demo.press("Play")
    demo.finish()
    assert not demo.page.evaluate("video.paused")
    demo.page.evaluate("video.src = 'data:video/webm,damaged'")
    demo.page.locator("#failure", has_text="The rest of cup.webm is damaged.").wait_for()
    assert (demo.text("#activity"), demo.text("#pause"), demo.text("#rate")) == ("", "Play", "0")


def test_a_file_that_is_no_video_is_named_and_the_controls_stay_true(demo):
    demo.press("Slideshow")
    demo.finish()
    demo.page.set_input_files("#file", {"name": "notes.mp4", "mimeType": "video/mp4", "buffer": b"words"})
    assert demo.outcome().startswith("This browser cannot play notes.mp4 as a video")
    assert demo.text("#pause") == "Pause"  # The slideshow plays on.
    demo.page.dispatch_event("#backend", "change")
    demo.finish()
    assert (demo.text("#activity"), demo.text("#pause")) == ("Playing the slideshow", "Pause")
    pause(demo)


def test_the_camera_plays_once_allowed_and_is_released_when_left(demo):
    page = demo.page
    page.context.grant_permissions([])
    page.get_by_role("button", name="Camera").click()
    assert demo.outcome().startswith("Could not open the camera")

    page.context.grant_permissions(["camera"])
    page.get_by_role("button", name="Camera").click()
    demo.finish()
    assert demo.text("#activity") == "Playing the camera"
    # Chromium's made-up camera shows a green field, which has more green than red under any tint. The slides do not.
    red, green, _ = pixels(page).transpose(2, 0, 1)
    assert np.median(green - red) > 10

    page.get_by_role("button", name="Slideshow").click()
    demo.finish()
    pause(demo)
    assert not page.evaluate("stream.active")
    assert not demo.overflows_a_phone()


def test_an_unanswered_camera_prompt_blocks_nothing_and_a_late_answer_leaves_the_camera_off(demo):
    demo.page.context.grant_permissions(["camera"])
    demo.page.evaluate("() => { globalThis.question = Promise.withResolvers(); globalThis.stream = undefined; }")
    demo.press("Camera")
    demo.wait_for("Waiting for the camera")
    demo.press("Slideshow")
    demo.wait_for("Playing the slideshow")
    pause(demo)
    demo.page.evaluate("question.resolve()")
    demo.page.wait_for_function("globalThis.stream?.active === false")
    assert demo.text("#activity") == "Paused"


def test_an_unplugged_camera_is_reported_and_one_that_works_can_be_turned_off(demo):
    demo.page.context.grant_permissions(["camera"])
    demo.press("Camera")
    demo.wait_for("Playing the camera")
    demo.page.evaluate("stream.getTracks()[0].stop()")
    demo.page.locator("#failure", has_text="The camera has stopped").wait_for()
    assert demo.text("#activity") == ""
    demo.press("Retry")
    demo.wait_for("Playing the camera")
    assert demo.page.evaluate("stream.active")
    demo.press("Turn the camera off")
    assert not demo.page.evaluate("stream.active")
    demo.wait_for("Playing the slideshow")
    pause(demo)


@pytest.mark.slow
def test_webgpu_draws_what_the_cpu_draws(visit):
    demo = visit("video/?backend=gpu&side=160", prepare=lambda page: page.emulate_media(reduced_motion="no-preference"))
    demo.finish()
    assert demo.text("#activity") == "Playing the slideshow"
    assert demo.text("#adapter") == "WGSL on google swiftshader, because the application gave its own device."
    on_webgpu = watch_the_cup(demo)
    demo.page.evaluate(CHANGE_OF_MIND)
    demo.finish()
    assert demo.text("#adapter").startswith("WebAssembly on the CPU")
    difference = np.abs(pixels(demo.page) - on_webgpu)
    assert difference.mean() < 6  # The two paths scale the frame with different filters.
    assert difference[16:44, 16:130].mean() < 6  # the caption
