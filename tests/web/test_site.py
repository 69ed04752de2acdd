"""The front page, the conformance page, and how the commands host the site."""

import json
import re
import subprocess
import sys
from pathlib import Path
from urllib.request import urlopen

import pytest

from webnn_py.cli import main
from wpt import manifest, report
from wpt.judge import Verdict
from wpt.results import Machine, Result, Subtest


@pytest.fixture(scope="module")
def report_folder(tmp_path_factory):
    """The runner's own report of two subtests, one of them failed."""
    test = manifest.Test("/webnn/conformance_tests/abs.https.any.js", False, "?gpu", (), "abs", False)
    result = Result(test, "OK", "", (Subtest("one", "PASS"), Subtest("two", "FAIL")), (("gpu", "wgsl"),))
    run = report.Run(None, Machine("a browser", "an adapter", True), 0, 1, [Verdict(result, [], ["FAIL two"])], [])
    folder = tmp_path_factory.mktemp("report")
    (folder / "report.html").write_text(report.html(run), encoding="utf-8")
    return folder


def test_the_front_page_leads_by_keyboard_to_how_to_make_a_report(visit, site):
    demo = visit("?backend=gpu")
    demo.finish()
    assert demo.text("#adapter") == "WGSL on google swiftshader, because the application asked for the GPU."
    assert not demo.overflows_a_phone()
    pages = sorted(f"{demo.page.url.split('?')[0]}{path.parent.name}/" for path in site.glob("*/index.html"))
    for links in ("nav a", ".tiles a"):
        assert sorted(demo.page.locator(links).evaluate_all("all => all.map((a) => a.href)")) == pages

    demo.page.locator("nav").get_by_text("Conformance").press("Enter")
    demo.page.get_by_text("python -m wpt run").wait_for()
    assert demo.text("nav [aria-current=page]") == "Conformance"
    assert demo.page.locator("iframe").is_hidden()
    assert not demo.overflows_a_phone()


def test_the_conformance_page_shows_the_hosts_report(visit, report_folder):
    def prepare(page):
        page.route("**/site.json", lambda route: route.fulfill(json={"report": True}))
        page.route("**/path/report/report.html", lambda route: route.fulfill(path=report_folder / "report.html"))

    demo = visit("conformance/?backend=gpu", prepare=prepare)
    shown = demo.page.frame_locator("iframe").locator("body", has_text="an adapter").text_content()
    assert "FAIL two" in shown
    assert demo.page.locator("#missing").is_hidden()


def test_a_site_without_the_polyfill_says_how_to_host_it(visit):
    def prepare(page):
        page.route("**/webnn.js", lambda route: route.fulfill(body="", content_type="text/javascript"))

    assert visit("", prepare=prepare).outcome().startswith("The polyfill is missing")


def test_serve_hosts_the_report_and_what_the_pages_need(site, report_folder):
    command = [Path(sys.executable).with_name("webnn-py"), "serve", "--port=0", "--report", report_folder]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = re.search(r"http://127\.0\.0\.1:\d+/", process.stdout.readline())[0]
            assert json.load(urlopen(url + "site.json")) == {"models": False, "report": True}
            assert urlopen(url + "report/report.html").read() == (report_folder / "report.html").read_bytes()
            classes = json.load(urlopen(url + "vendor/imagenet.json"))
            assert (len(classes), classes[0], classes[-1]) == (1000, "tench", "toilet tissue")
        finally:
            process.terminate()


def test_serve_refuses_a_folder_with_no_report(tmp_path, capsys):
    assert main(["serve", "--report", str(tmp_path)]) == 1
    assert f"{tmp_path} is not a folder with a report.html" in capsys.readouterr().err
