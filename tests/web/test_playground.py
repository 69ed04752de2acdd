"""The playground page."""

import numpy as np
import pytest

from tests.web.visits import Visit

PASTE = """(field, code) => {
  const clipboardData = new DataTransfer();
  clipboardData.setData("text/plain", code);
  field.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true }));
}"""


@pytest.fixture(scope="module")
def opened(visiting):
    with visiting("playground/?backend=cpu") as demo:
        demo.finish()
        yield demo


@pytest.fixture(scope="module", params=[pytest.param("WebGPU", marks=pytest.mark.slow), "CPU"])
def demo(opened, request):
    opened.switch(request.param)
    return opened


def choose(demo, example):
    demo.page.get_by_label("Program").select_option(example)
    demo.finish()


def write(demo, code):
    demo.page.locator("#code textarea").focus()
    demo.page.keyboard.press("Control+A")
    demo.page.locator("#code textarea").evaluate(PASTE, code)


def written(demo):
    return demo.page.evaluate("ace.edit('code').getValue()")


def run(demo, code):
    write(demo, code)
    demo.page.keyboard.press("Control+Enter")
    return demo.outcome()


def identity(data_type, shape, values):
    return f"""const x = builder.input("x", {{ dataType: "{data_type}", shape: {shape} }});
        return {{ outputs: {{ y: builder.identity(x) }}, inputs: {{ x: {values} }} }};"""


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
        (X + "return { outputs: { y: builder.neg(x) }, inputs: { X: [1, 2] } }", "inputs.X is given, but"),
        (identity("float32", [2], "(i) => { i * 2 }"), "inputs.x has undefined at index 0"),
        (identity("float32", [2], "(i) => i.a.b"), "Line 2: inputs.x failed at index 0"),
        (identity("float32", ["n"], "[1]"), 'inputs.x has the named dimension "n"'),
        (identity("float32", [2], "3"), "inputs.x must have 2 values, but has 1"),
        (identity("float32", [2, 2], "[[1, 2], [3]]"), "inputs.x[1] is an array of 1, but the shape [2, 2] needs"),
        (identity("float32", [2], "[[1], [2]]"), "inputs.x[0] is an array of 1, but the shape [2] needs one value"),
        (identity("float32", [2], "[1, '2']"), 'inputs.x has "2" at index 1'),
        (identity("float16", [2], "[1, 70000]"), "inputs.x has 70000 at index 1, which float16 cannot hold"),
        (identity("uint8", [2], "[1, 300]"), "inputs.x has 300 at index 1, which uint8 cannot hold"),
        (identity("int64", [2], "[0.5, 1]"), "inputs.x has 0.5 at index 0"),
        (identity("uint64", [2], "[-1n, 1]"), "inputs.x has -1 at index 0"),
    ],
)
def test_a_mistake_is_explained_and_no_old_result_stays(opened, code, explanation):
    assert explanation in run(opened, code)
    assert opened.page.locator("figure, details").count() == 0


@pytest.mark.parametrize("mistake", ["const = 1;", "missing();", "builder.matmul(x, x);"])
def test_a_mistake_is_shown_at_its_line_in_a_highlighted_editor(opened, mistake):
    assert run(opened, f"{X}\n\n{mistake}\nreturn {{}};").startswith("Line 3: ")
    assert opened.page.locator(".ace_gutter-cell:has(.ace_error), .ace_gutter-cell.ace_error").text_content() == "3"
    opened.page.locator("#code .ace_keyword", has_text="return").wait_for()  # Ace draws at its next frame.


@pytest.mark.parametrize(
    ("shape", "values", "shown"), [([], "3", "3"), ([2, 2], "[[1, 2], [3, 4]]", "1234"), ([1], "await [5]", "5")]
)
def test_an_input_may_be_a_number_or_nested_or_awaited(opened, shape, values, shown):
    assert run(opened, identity("int32", shape, values)) == ""
    assert cells(opened, "y") == list(shown)


def test_a_run_says_when_it_waits_for_the_device(opened):
    opened.page.evaluate("""() => {
      globalThis.said = [];
      new MutationObserver(() => said.push(activity.textContent)).observe(activity, { childList: true });
    }""")
    assert run(opened, identity("int32", [1], "[7]")) == ""
    assert opened.page.evaluate("said")[-3:] == ["Waiting for the device", "Compiling and running", "Ran 1 kernel"]


def test_a_result_says_that_its_code_has_changed(opened):
    assert run(opened, identity("int32", [1], "[7]")) == ""
    opened.page.keyboard.type(" ")
    assert (opened.state(), opened.text("#activity")) == ("outdated", "The code has changed: press Run")


@pytest.mark.parametrize(
    ("keys", "panel"),
    [("Control+F", ".ace_search"), ("Control+H", ".ace_replace_form"), ("F1", ".ace_prompt_container")],
)
def test_the_editors_panels_open(opened, keys, panel):
    opened.page.locator("#code textarea").press(keys)
    opened.page.locator(panel).wait_for()
    opened.page.locator(":is(.ace_search, .ace_prompt_container):focus-within").wait_for()  # or Escape would miss it
    opened.page.keyboard.press("Escape")
    opened.page.locator(panel).wait_for(state="hidden")


def test_no_column_is_cut_off_and_those_left_out_can_be_reached(opened):
    assert run(opened, identity("float32", [8], "(i) => (i + 1) * 0.0000451234")) == ""
    opened.page.get_by_label("From column").wait_for()
    assert opened.page.locator(".numbers").evaluate("box => box.scrollWidth <= box.clientWidth")
    opened.page.get_by_label("From column").fill("7")
    assert opened.page.locator("td:visible").all_text_contents() == ["0.0003609872"]


def test_values_are_shown_exactly_and_all_can_be_reached(opened):
    assert run(opened, identity("float32", [10], "[12345.5, 0.1, 1e-30, 16777215, NaN, 5, 6, 7, 8, 9]")) == ""
    assert cells(opened, "y")[:5] == ["12345.5", "0.1", "1e-30", "16777215", "NaN"]
    opened.page.get_by_label("From column").fill("8")
    assert cells(opened, "y") == ["8", "9"]


@pytest.mark.parametrize(
    ("values", "legend"),
    [
        ("() => NaN", "Every value is NaN, in blue."),
        ("() => 3", "Every value is 3."),
        ("(i) => 1 / Math.min(i, 2)", "From 0.5 in black to 1 in white. 1 of 256 is infinite, in blue."),
    ],
)
def test_a_pictures_legend_accounts_for_every_value(opened, values, legend):
    assert run(opened, identity("float32", [16, 16], values)) == ""
    assert opened.text("figure small") == legend


@pytest.mark.slow
def test_a_huge_result_is_drawn_small_and_its_last_value_can_be_read(opened):
    opened.switch("CPU")
    code = """const x = builder.input("x", { dataType: "float32", shape: [10000] });
        return { outputs: { y: builder.add(x, builder.reshape(x, [10000, 1])) }, inputs: { x: (i) => i } };"""
    assert run(opened, code) == ""
    assert picture(opened).shape == (500, 500)
    assert opened.text("figure small").startswith("From 0 in black to 19998 in white.")
    opened.page.get_by_text("Values", exact=True).click()
    for axis in ("row", "column"):
        opened.page.get_by_label(f"From {axis}").fill("9999")
    assert cells(opened, "y") == ["19998"]


def test_a_draft_survives_the_menu_and_does_not_run_when_chosen(opened):
    choose(opened, "A dense layer")
    write(opened, "throw new Error('ran')")
    title = opened.page.input_value("#program")
    opened.page.press("#program", "Home")
    opened.finish()
    write(opened, "// An edit to the same example")
    choose(opened, title)
    assert (written(opened), opened.text("#activity")) == ("throw new Error('ran')", "Press Run to run this code")
    opened.page.once("dialog", lambda dialog: dialog.accept())
    opened.press("Delete")
    opened.finish()
    assert title not in opened.page.locator("#program option").all_text_contents()


@pytest.mark.slow
def test_an_endless_loop_is_stopped_or_replaced_by_a_newer_run(opened):
    write(opened, "while (true);")
    opened.press("Run")
    opened.wait_for("Compiling and running")
    opened.press("Stop")
    assert opened.text("#activity") == "Stopped"
    opened.press("Run")
    opened.wait_for("Compiling and running")
    assert run(opened, identity("int32", [1], "[7]")) == ""
    assert cells(opened, "y") == ["7"]


@pytest.mark.slow
def test_a_reloaded_draft_and_a_link_wait_to_be_run(opened, visit):
    shared = identity("int32", [1], "[7]") + " // 100% & #1 + é"
    write(opened, shared)
    opened.press("Share")
    link = opened.page.input_value("#link")
    opened.page.reload()
    opened.finish()
    other = visit(link[link.index("playground/") :])
    other.finish()
    for demo in (opened, other):
        assert (written(demo), demo.text("#activity")) == (shared, "Press Run to run this code")
        assert cells(demo, "y") == []
    other.press("Run")
    other.finish()
    assert cells(other, "y") == ["7"]


@pytest.fixture
def open_tab(display, opened):
    """Opens tabs of one browser profile. They only edit, so their workers never start."""
    with display.new_context() as profile:
        profile.route("**/worker.js", lambda _: None)

        def open_tab(ending=""):
            tab = Visit(profile.new_page())
            tab.page.goto(opened.page.url + ending)
            tab.page.locator("#code .ace_line").first.wait_for()
            return tab

        yield open_tab


def reloaded(tab):
    tab.page.reload()
    tab.page.locator("#code .ace_line").first.wait_for()
    return written(tab)


@pytest.mark.slow
def test_a_draft_that_two_tabs_edit_becomes_two(open_tab):
    older = open_tab()
    write(older, "// first")
    newer = open_tab()
    assert written(newer) == "// first"
    write(newer, "// from the newer")
    older.page.wait_for_function("Object.values(localStorage).includes('// from the newer')")
    write(older, "// from the older")
    assert (reloaded(newer), reloaded(older)) == ("// from the newer", "// from the older")

    linked = open_tab("#code=fromTheLink")
    linked.page.get_by_label("Program").select_option("Draft 1: A dense layer")
    write(linked, "// edited")
    assert reloaded(linked) == "// edited"


@pytest.mark.slow
def test_a_worker_whose_module_stalls_times_out_and_retry_works(visit):
    def prepare(page):
        page.clock.install()
        page.context.route("**/survey.js", lambda _: None)

    demo = visit("playground/?backend=cpu", prepare=prepare)
    demo.page.locator("#code .ace_keyword").first.wait_for()  # The worker starts as soon as the editor has.
    demo.page.clock.fast_forward(30_000)
    assert demo.outcome() == "WebNN could not start. Check your connection, then retry."
    demo.page.context.unroute_all(behavior="ignoreErrors")
    demo.press("Retry")
    demo.finish()
    assert cells(demo, "hidden")
