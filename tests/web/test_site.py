"""The front page, the conformance page, the manual, and how the commands host the site."""

import json
import socket
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import urljoin
from urllib.request import urlopen

import pytest

from tests.web.visits import PATIENCE, HeldRequest, Visit
from webnn_py.cli import main
from webnn_py.cli.server import StaticServer
from wpt import manifest, report
from wpt.judge import Verdict
from wpt.results import Machine, Result, Subtest


@pytest.fixture(scope="module")
def report_folder(tmp_path_factory):
    """The runner's own report of two subtests, one of them failed."""
    test = manifest.Test("/webnn/conformance_tests/abs.https.any.js", "window", "?gpu", (), "abs", False)
    result = Result(test, "OK", "", (Subtest("one", "PASS"), Subtest("two", "FAIL")), (("gpu", "wgsl"),))
    run = report.Run(None, Machine("a browser", "an adapter", True), 0, 1, [Verdict(result, [], ["FAIL two"])], [], 9)
    folder = tmp_path_factory.mktemp("report")
    (folder / "report.html").write_text(report.html(run), encoding="utf-8")
    return folder


def test_the_front_page_recovers_from_a_failed_start_and_hands_its_backend_on(visit, site):
    def prepare(page):
        page.route("**/webnn.js*", lambda route: route.fulfill(body="", content_type="text/javascript"), times=2)
        page.route("**/webnn_py.zip*", lambda route: route.fulfill(body="damaged"), times=2)

    demo = visit("?backend=gpu", prepare=prepare)
    assert demo.outcome() == "WebNN could not start. Check your connection, then retry."
    assert "webnn.js is missing" in demo.text("#detail")
    late = HeldRequest(demo.page, "**/python_stdlib.zip*")
    demo.press("Retry")
    assert demo.outcome() == "WebNN could not start. Check your connection, then retry."
    late.release()  # Its progress is reported after the failure.
    assert "could not load webnn_py.zip" in demo.text("#detail")
    assert (demo.text("#activity"), demo.page.get_attribute("#status", "data-state")) == ("", "failed")
    demo.press("Retry")
    demo.finish()
    assert demo.text("#adapter") == "WGSL on google swiftshader, because the application asked for the GPU."
    assert not demo.overflows_a_phone()
    pages = sorted(f"{demo.page.url.split('?')[0]}{path.parent.name}/" for path in site.glob("*/index.html"))
    for links in ("nav a", ".tiles a, .hero a[href$='/']"):
        assert sorted(demo.page.locator(links).evaluate_all("all => all.map((a) => a.href)")) == pages

    demo.page.locator("nav").get_by_text("Classify").press("Enter")
    demo.page.wait_for_url("**/classify/")
    assert demo.page.get_by_label("Backend").input_value() == "gpu"


@pytest.mark.slow
@pytest.mark.parametrize(("way", "shown"), [("polyfill", "wasm"), ("export", "1152 numbers")])
def test_the_front_pages_recipe_works_as_pasted(visit, host, tmp_path, monkeypatch, way, shown):
    page = visit(
        "",
        prepare=lambda page: page.route(
            "**/path/main.js", lambda route: route.fulfill(body="", content_type="text/javascript")
        ),
    ).page
    commands, html = page.locator(f"#{way} pre").all_text_contents()
    monkeypatch.chdir(tmp_path)
    Path(".venv").symlink_to(sys.prefix)
    subprocess.run(["sh", "-ec", commands], check=True)
    Path("site/index.html").write_text(f'<link rel="icon" href="data:,">{html}')
    host.mount(f"/{way}/", tmp_path / "site")
    page.goto(f"{host.url}/{way}/")
    assert page.locator("body", has_text=shown).inner_text() == shown


def test_without_a_report_the_page_gives_commands_that_need_no_activated_environment(visit):
    demo = visit("conformance/")
    demo.finish()
    assert demo.text("nav [aria-current=page]") == "Conformance"
    assert all(line.startswith(("scripts/", ".venv/bin/")) for line in demo.page.inner_text("pre").splitlines())
    assert demo.page.locator("iframe").is_hidden()
    assert not demo.overflows_a_phone()


def test_a_report_that_fails_to_load_is_retried_and_a_filtered_one_says_so(visit, report_folder):
    whole = (report_folder / "report.html").read_text()
    failures = [{"status": 404}, {"body": "<html>Sign in</html>"}, {"body": whole[:-99]}]
    answers = [*(failure for failure in failures for _ in range(2)), {"body": whole}]

    def prepare(page):
        page.route("**/site.json", lambda route: route.fulfill(json={"report": True}))
        page.route("**/path/report/report.html", lambda route: route.fulfill(**answers.pop(0)))

    demo = visit("conformance/", prepare=prepare)
    for explanation in ["Could not download report.html", "The report arrived damaged", "The report arrived damaged"]:
        assert demo.outcome().startswith(explanation)
        demo.press("Retry")
    demo.forgive("404")
    for words in ["an adapter", "FAIL two", "1 of 2 subtests pass in a partial run", "filtered to 1 of its 9 tests"]:
        demo.page.frame_locator("iframe").locator("body", has_text=words).wait_for()
    assert demo.page.locator("#missing").is_hidden()


def test_a_download_is_named_before_its_server_answers(visit):
    held = []
    demo = visit("conformance/", prepare=lambda page: held.append(HeldRequest(page, "**/site.json")))
    held[0].wait()
    demo.wait_for("Downloading site.json")
    demo.press("Stop")
    assert demo.focus() == "retry"
    demo.press("Retry")
    demo.finish()
    assert (demo.text("#activity"), demo.focus()) == ("No report", "activity")


NOT_LOADED = "This page did not load. Check your connection, then retry."


def test_every_page_says_so_when_one_of_its_modules_is_missing(visit, site):
    demo = visit("", prepare=lambda page: page.route("**/shared/dom.js", lambda route: route.fulfill(status=503)))
    home = demo.page.url
    assert not demo.overflows_a_phone()
    for folder in ["", *(f"{path.parent.name}/" for path in site.glob("*/index.html"))]:
        demo.page.goto(home + folder)
        assert demo.outcome() == NOT_LOADED
        assert demo.on_screen("#retry")
    demo.forgive("503")


@pytest.mark.parametrize("path", ["manual/main.js", "shared/status.js"])
def test_retry_mends_a_damaged_module_that_the_browser_has_cached(display, site, tmp_path, path):
    (cut := tmp_path / "cut.js").write_text("// The rest is lost.")
    headers = {"Cache-Control": "max-age=9999"}
    with StaticServer({"/": site, path: cut}, headers=headers) as server, display.new_page() as page:
        demo = Visit(page)
        page.goto(f"{server.url}/manual/")
        assert demo.outcome() == NOT_LOADED
        server.mount(path, site / path)
        with page.expect_event("load"):
            demo.press("Retry")
        demo.finish()
        assert demo.text("article h1") == "webnn-py"


def test_a_cached_fallback_page_and_a_cached_cut_are_replaced_unasked(display, site, tmp_path):
    bad = {"text/README.md": "<!doctype html>", "vendor/docsify.js": "const cut = ("}
    with StaticServer({"/": site}, headers={"Cache-Control": "max-age=9999"}) as server, display.new_page() as page:
        page.goto(f"{server.url}/credits.txt")
        for number, (path, text) in enumerate(bad.items()):
            (tmp_path / str(number)).write_text(text)
            server.mount(path, tmp_path / str(number))
            assert page.evaluate("async (path) => (await fetch(path)).text()", path) == text
            server.mount(path, site / path)
        demo = Visit(page)
        page.goto(f"{server.url}/manual/")
        demo.finish()
        assert demo.text("article h1") == "webnn-py"


@pytest.mark.slow
@pytest.mark.parametrize(("path", "script"), [("conformance/", "shared/tasks.js"), ("?backend=cpu", "webnn/webnn.js")])
def test_a_stalled_script_is_reported_until_it_arrives(visit, path, script):
    demo = visit("manual/", prepare=lambda page: page.clock.install())
    demo.finish()
    held = HeldRequest(demo.page, f"**/{script}")
    demo.page.goto(urljoin(demo.page.url, f"../{path}"), wait_until="commit")
    demo.page.wait_for_selector("#status", state="attached")
    demo.page.clock.fast_forward(30_000)
    assert demo.outcome() == NOT_LOADED
    held.release()
    demo.page.wait_for_load_state()
    demo.finish()


@pytest.mark.slow
def test_each_page_of_the_manual_lists_the_pages_and_its_contents_and_its_links_lead_somewhere(visit, site):
    page = visit("manual/").page
    page.wait_for_function("document.querySelector('article img')?.naturalWidth > 0")
    hrefs = "all => all.map((a) => a.getAttribute('href'))"
    places, links = {"#/README"}, set()
    routes = page.locator(".sidebar-nav > ul > li > a").evaluate_all(hrefs)
    assert sorted(routes) == sorted(["#/", *(f"#/docs/{path.stem}" for path in site.glob("text/docs/*.md"))])
    for route in routes:
        page.evaluate("route => location.hash = route", route)
        page.locator(f".sidebar [aria-current] > a[href='{route}']").wait_for()
        contents = page.locator(".sidebar .section-link").evaluate_all(hrefs)
        assert contents == page.locator("article :is(h2, h3) > a").evaluate_all(hrefs)
        places |= {route, *page.locator("article .anchor").evaluate_all(hrefs)}
        links |= set(page.locator("article a[href^='#']").evaluate_all(hrefs))
    assert {link.replace("#/README?", "#/?") for link in links} - places == set()


def test_the_manual_is_searched_as_a_whole_also_on_a_phone(visit):
    demo = visit("manual/#/docs/python", prepare=lambda page: page.set_viewport_size({"width": 360, "height": 740}))
    demo.finish()
    assert not demo.overflows_a_phone()
    demo.page.locator(".sidebar-toggle").click()
    found = demo.page.locator(".matching-post a[href^='#/docs/demos']")
    deadline = time.monotonic() + PATIENCE / 1000
    while not found.count():  # The index may not be ready at first.
        assert time.monotonic() < deadline
        demo.page.get_by_placeholder("Search the manual").fill("")
        demo.page.get_by_placeholder("Search the manual").fill("slideshow")
        demo.page.wait_for_timeout(300)
    found.first.click()
    demo.page.locator("article h1", has_text="The demos").wait_for()


def test_a_page_that_the_manual_lacks_is_named(visit):
    assert visit("manual/#/webnn_py/cli").outcome() == "The manual has no page named webnn_py/cli."


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def test_serve_hosts_the_report_and_what_the_pages_need_from_its_first_answer(site, report_folder):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url = f"http://127.0.0.1:{port}/"
    command = [Path(sys.executable).with_name("webnn-py"), "serve", f"--port={port}", "--report", report_folder]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            while not is_listening(port):
                assert process.poll() is None
                time.sleep(0.02)
            assert json.load(urlopen(url + "site.json")) == {"models": False, "report": True}
            assert url in process.stdout.readline()
            assert urlopen(url + "report/report.html").read() == (report_folder / "report.html").read_bytes()
            assert urlopen(url + "text/docs/browser.md").read().startswith(b"# In the browser")
            classes = json.load(urlopen(url + "vendor/imagenet.json"))
            assert (len(classes), classes[0], classes[-1]) == (1000, "tench", "toilet tissue")
        finally:
            process.terminate()


def test_serve_refuses_a_folder_with_no_report(tmp_path, capsys):
    assert main(["serve", "--report", str(tmp_path)]) == 1
    assert f"{tmp_path} is not a folder with a report.html" in capsys.readouterr().err
