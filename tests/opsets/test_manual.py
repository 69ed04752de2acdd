import re

from harness.fixtures import CHECKOUT
from webnn_py import core
from webnn_py.ir.pointwise import ARITHMETIC, COMPARISONS, FUNCTIONS

MANUAL = (CHECKOUT / "docs/op-sets.md").read_text()


def block_under(heading, language):
    return re.search(rf"^#+ {heading}$.*?^```{language}\n(.*?)^```", MANUAL, re.M | re.S)[1]


def test_every_core_op_is_documented():
    names = {*core.__all__, *ARITHMETIC, *COMPARISONS, *FUNCTIONS}
    assert names <= set(re.findall(r"`(\w+)[(`]", MANUAL))


def test_the_page_example_runs(open_page, server, tmp_path):
    (tmp_path / "index.html").write_text("<!doctype html>")
    (tmp_path / "my_ops.py").write_text(block_under("Adding an operator", "python").partition("values =")[0])
    (tmp_path / "example.mjs").write_text(block_under("In a page", "js") + "export { y };")
    server.mount("/op-sets/", tmp_path)
    assert open_page("/op-sets/").evaluate("async () => (await import('/op-sets/example.mjs')).y.shape") == [2, 4]
