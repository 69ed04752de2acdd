"""Classify and Playground in Firefox, which Playwright cannot drive: a page visits them in a frame."""

import pytest

from harness.engines import in_firefox
from tests.web.conftest import PREFIX

VISITOR = """<!doctype html><iframe width="1200" height="800"></iframe><script type="module">
  const frame = document.querySelector("iframe");
  const find = (selector) => frame.contentDocument.querySelector(selector);
  async function outcome(result) {
    while (!find("#status[data-state]:not([data-state=busy])")) await new Promise((later) => setTimeout(later, 50));
    return find("#trouble p").textContent + find("#detail").textContent || find(result).textContent;
  }
  async function visit(src, result) {
    await new Promise((onload) => Object.assign(frame, { onload, src }));
    return outcome(result);
  }
  const answer = [await visit("classify/", "#ranking span"), await visit("playground/", "tr")];
  for (const code of ["\\nmissing();", "\\n\\nbuilder.relu(1);"]) {
    frame.contentWindow.ace.edit("code").setValue(code);
    find("#run").click();
    answer.push(await outcome());
  }
  dump(`answer ${JSON.stringify(answer)}\\n`);
</script>"""


@pytest.mark.slow
def test_firefox_classifies_the_cat_and_runs_the_playground(host, tmp_path):
    (tmp_path / "visitor.html").write_text(VISITOR)
    host.mount(f"{PREFIX}visitor.html", tmp_path / "visitor.html")
    best, first_row, missing, wrong = in_firefox(f"{host.url}{PREFIX}visitor.html")
    assert (best, first_row) == ("Egyptian cat", "4100")
    assert missing == "Line 2: missing is not defined"
    assert wrong.startswith("Line 3: ")
