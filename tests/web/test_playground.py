"""The playground page."""

import numpy as np
import pytest


@pytest.fixture(scope="module")
def opened(visiting):
    with visiting("playground/?backend=gpu") as demo:
        demo.finish()
        yield demo


@pytest.fixture(scope="module", params=["WebGPU", "NumPy"])
def demo(opened, request):
    opened.switch(request.param)
    return opened


def choose(demo, example):
    demo.page.get_by_label("Example").select_option(example)
    demo.finish()


def run(demo, code):
    demo.page.fill("#code", code)
    demo.page.press("#code", "Control+Enter")
    return demo.outcome()


def cells(demo, name):
    return demo.page.locator("figure", has_text=name).locator("td").all_text_contents()


def picture(demo):
    """Return how far along the colour scale each pixel is, from 0 to 1."""
    height, data = demo.page.locator("figure canvas").evaluate(
        "c => [c.height, c.getContext('2d').getImageData(0, 0, c.width, c.height).data.join()]"
    )
    return np.array(data.split(","), int).reshape(height, -1, 4)[..., :3].sum(axis=2) / (3 * 255)


def test_the_dense_layer_shows_its_numbers_kernels_and_times(demo):
    choose(demo, "A dense layer")
    weights = np.reshape([1, 0, -1, 2, 0, 1, 1, -2, 1, -1, 0, 0], (3, 4))
    hidden = np.maximum(np.arange(1, 7).reshape(2, 3) @ weights + [0, 2, -2, 1], 0)
    odds = np.exp(hidden) / np.exp(hidden).sum(axis=1, keepdims=True)
    assert cells(demo, "hidden") == [str(value) for value in hidden.flat]
    np.testing.assert_allclose(np.array(cells(demo, "odds"), float), odds.flat, rtol=1e-3)

    kernels = demo.page.locator("#kernels details")
    seconds = kernels.locator("data").evaluate_all("all => all.map((data) => Number(data.value))")
    assert demo.text("#activity") == f"Ran {len(seconds)} kernels"
    assert min(seconds) >= 0
    dense = kernels.filter(has=demo.page.locator("summary", has_text="[dense] matmul"))
    on_webgpu = demo.text("#adapter").startswith("WGSL")
    assert ("@compute" in dense.locator("pre").text_content()) == on_webgpu
    if on_webgpu:
        assert dense.locator("small").text_content() == "[dense] matmul, add, relu"
    assert not demo.overflows_a_phone()


def test_the_edges_are_drawn_where_the_squares_meet(demo):
    choose(demo, "Edges of a chequerboard")
    on_edge = np.isin(np.arange(126) % 32, [30, 31])
    assert np.array_equal(picture(demo) > 0, on_edge | on_edge[:, np.newaxis])


@pytest.mark.slow
def test_the_mandelbrot_set_is_the_one_that_numpy_draws(demo):
    choose(demo, "The Mandelbrot set")
    z = c = np.arange(256) / 80 - 2.2 + 1j * (np.arange(192)[:, np.newaxis] / 80 - 1.2)
    glow = 0
    for _ in range(16):
        glow = glow + np.exp(-(np.abs(z) ** 2))
        z = z * z + c
        z = z.real.clip(-4, 4) + 1j * z.imag.clip(-4, 4)
    np.testing.assert_allclose(picture(demo), (glow - glow.min()) / np.ptp(glow), atol=0.005)


def test_edited_code_runs_from_the_keyboard_and_its_names_stay_text(demo):
    code = """const x = builder.input("x", { dataType: "int64", shape: [2] });
        return { outputs: { "<b>y</b>": builder.neg(x) }, inputs: { x: [2n ** 60n + 1n, 7] } };"""
    assert run(demo, code) == ""
    assert cells(demo, "<b>y</b> int64 [2]") == [str(-(2**60) - 1), "-7"]


X = 'const x = builder.input("x", { dataType: "float32", shape: [2] });'


@pytest.mark.parametrize(
    ("code", "explanation"),
    [
        ("return {", "Unexpected"),
        (X, "must end with `return { outputs, inputs }`"),
        (X + "builder.matmul(x, x, { label: 'mine' })", "[mine] matmul"),
        (X + "return { outputs: { y: builder.neg(x) } }", "inputs.x must have 2 values, but has none"),
        (X + "return { outputs: { y: builder.neg(x) }, inputs: { x: [1] } }", "2 values, but has 1"),
    ],
)
def test_a_mistake_is_explained_and_no_old_result_stays(opened, code, explanation):
    assert explanation in run(opened, code)
    assert opened.page.locator("figure, details").count() == 0
