import pytest

import webnn_py as webnn
from tests.wpt.checkouts import write_checkout
from wpt.__main__ import main
from wpt.cases import check_outputs, load_cases, run_case

HELPERS = """
const webnn_conformance_test = () => { throw new Error("extraction must not run the tests"); };
const tensor = (data, shape, dataType = "float32") => ({ data, descriptor: { dataType, shape } });
const single = (name, inputs, extra, y) => ({
  name,
  graph: {
    inputs,
    operators: [{ name, arguments: [...Object.keys(inputs).map((key) => ({ [key]: key })), ...extra], outputs: "y" }],
    expectedOutputs: { y },
  },
});
"""
OLDER = """\
// META: script=resources/helpers.js
const width = (graph, operands) => ({ metricType: "ULP", value: operands.y.shape.at(-1) });
const quantized = { x: tensor([1, 9], [1, 2], "int4"), scale: tensor([2], []), zero: tensor([0], [], "int4") };
for (const test of [
  single("softmax", { x: tensor([1, 1, 1, 1], [1, 4]) }, [], tensor(0.25, [1, 4])),
  single("dequantizeLinear", quantized, [], tensor([2, -14], [1, 2])),
  single("pad", { x: tensor([1], [1]) }, [{ b: [1] }, { e: [0] }, { options: { mode: "symmetric" } }], tensor(1, [2])),
  single("maxPool2d", { x: tensor(1, [1, 1, 3, 3]) },
    [{ options: { windowDimensions: [2, 2], strides: [2, 2], roundingType: "ceil" } }], tensor(1, [1, 1, 2, 2])),
]) webnn_conformance_test(null, width, test);
"""
NEWER = """\
// META: script=resources/helpers.js
webnn_conformance_test([
  single("neg", { x: tensor([NaN, Infinity, -0], [3]) }, [], tensor([NaN, -Infinity, 0], [3])),
  single("abs", { x: tensor([-(2n ** 60n) - 1n, 3], [2], "int64") }, [], tensor([2n ** 60n + 1n, "3"], [2], "int64")),
], null, () => ({ metricType: "ULP", value: undefined }));
"""
FILES = {"webnn/resources/helpers.js": HELPERS, "webnn/older.any.js": OLDER, "webnn/newer.any.js": NEWER}


def extract(folder, files):
    return main(["extract", f"--wpt={write_checkout(folder / 'wpt', files)}", str(folder / "cases")])


def test_cases_come_out_up_to_date_and_pass(tmp_path, capsys):
    assert extract(tmp_path, FILES | {"webnn/other.any.js": "throw 1;"}) == 0
    assert "Left out 'pad': pad no longer has a symmetric mode\nWrote 5 of 6 cases" in capsys.readouterr().out
    cases = load_cases(tmp_path / "cases")
    tolerances = {case.name: case.tolerance["value"] for case in cases}
    assert tolerances == {"neg": 0, "abs": 0, "softmax": 4, "dequantizeLinear": 2, "maxPool2d": 2}
    assert cases[0].graph["inputs"]["x"]["data"] == ["NaN", "Infinity", "-0"]
    assert cases[1].graph["expectedOutputs"]["y"]["data"] == [f"{2**60 + 1}n", "3n"]
    context = webnn.ml.create_context(device_type="cpu")
    for case in cases:
        check_outputs(case, run_case(context, case))


def test_a_hole_in_an_array_of_cases_is_skipped(tmp_path):
    assert extract(tmp_path, FILES | {"webnn/newer.any.js": NEWER.replace('  single("abs"', ', single("abs"')}) == 0
    assert [case.name for case in load_cases(tmp_path / "cases")[:2]] == ["neg", "abs"]


def test_a_case_that_does_not_build_is_kept(tmp_path):
    assert extract(tmp_path, FILES | {"webnn/newer.any.js": NEWER.replace('"neg"', '"unheardOf"')}) == 0
    assert load_cases(tmp_path / "cases")[0].name == "unheardOf"


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"webnn/other.any.js": ""}, "has no graph cases"),
        (FILES | {"webnn/newer.any.js": NEWER + "absent();"}, "absent is not defined"),
        (FILES | {"../cases/stale.json": "[]"}, "already holds JSON files"),
    ],
)
def test_an_obstacle_is_named(tmp_path, capsys, files, message):
    assert extract(tmp_path, files) == 2
    assert message in capsys.readouterr().err
