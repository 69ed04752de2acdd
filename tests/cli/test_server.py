"""The static server gives out its folders, and nothing else."""

from http.client import HTTPConnection

import pytest

from webnn_py.cli.server import StaticServer


@pytest.fixture
def site(tmp_path):
    for name in [
        "secret",
        "site-private/secret",
        "site/index.html",
        "site/a b.mjs",
        "site/.env",
        "lib/x.wasm",
    ]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(name)
    (tmp_path / "site/empty").mkdir()
    (tmp_path / "site/escape").symlink_to(tmp_path / "secret")
    (tmp_path / "site/loop").symlink_to(tmp_path / "site/loop")
    (tmp_path / "site/alias.mjs").symlink_to("a b.mjs")
    with StaticServer({"/": tmp_path / "site", "/deep/lib/": tmp_path / "lib"}, headers={"X-Extra": "1"}) as up:
        yield up


def request(server, path, method="GET", headers=None):
    """Send the path exactly as written; urllib would tidy it first."""
    connection = HTTPConnection(*server.server_address)
    connection.request(method, path, headers=headers or {})
    response = connection.getresponse()
    response.text = response.read().decode()
    connection.close()
    return response


@pytest.mark.parametrize(
    ("path", "text", "kind"),
    [
        ("/", "site/index.html", "text/html"),
        ("/a%20b.mjs?retry=1", "site/a b.mjs", "text/javascript"),
        ("/alias.mjs", "site/a b.mjs", "text/javascript"),
        ("/deep/lib/x.wasm", "lib/x.wasm", "application/wasm"),
    ],
)
def test_serves_each_mount_with_the_media_type_that_browsers_need(site, path, text, kind):
    response = request(site, path)
    assert (response.status, response.text) == (200, text)
    assert response.headers.get_content_type() == kind
    assert response.headers["X-Extra"] == "1"


@pytest.mark.parametrize(
    "path",
    [
        "/../secret",
        "/%2e%2e/secret",
        "/..%2fsecret",
        "/../site-private/secret",
        "/deep/lib/../../../secret",
        "/deep/lib/{root}/secret",
        "/{root}/secret",
        "{root}/secret",
        "/deep/libx.wasm",
        "/escape",
        "/loop",
        "/.env",
        "/empty/",
        "/%00",
        "/" + "a" * 300,
        "secret",
    ],
    ids=lambda path: path[:30],
)
def test_serves_nothing_outside_its_folders_and_nothing_hidden(site, tmp_path, path):
    response = request(site, path.format(root=tmp_path))
    assert (response.status, response.text) == (404, "")


def test_listens_on_loopback_by_default(site):
    assert site.socket.getsockname()[0] == "127.0.0.1"


def test_a_folder_without_its_slash_is_redirected(site):
    assert request(site, "/deep/lib?x=1").headers["Location"] == "/deep/lib/?x=1"


def test_one_file_can_be_mounted_later(site, tmp_path):
    site.mount("/models/model.bin", tmp_path / "site/escape")
    assert request(site, "/models/model.bin").text == "secret"


def test_head_gives_the_length_without_the_body(site):
    response = request(site, "/", "HEAD")
    assert (response.headers["Content-Length"], response.text) == ("15", "")


def test_a_cached_file_is_sent_again_only_after_it_changes(site, tmp_path):
    cached = {"If-None-Match": request(site, "/").headers["ETag"]}
    assert request(site, "/", headers=cached).status == 304
    (tmp_path / "site/index.html").write_text("new")
    assert request(site, "/", headers=cached).text == "new"
