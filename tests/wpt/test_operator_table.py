from harness.fixtures import CHECKOUT
from wpt.operator_table import page


def test_the_documented_table_is_current():
    written = (CHECKOUT / "docs/operators.md").read_text(encoding="utf-8")
    assert written == page(), "run: python -m wpt.operator_table > docs/operators.md"
    assert written.count("\n| `") == 95 + 14
