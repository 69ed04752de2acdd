import subprocess

import pytest

from tests.wpt.checkouts import write_files
from webnn_py.cli.errors import CommandError
from wpt.__main__ import main
from wpt.checkout import clone, open_checkout

FILES = {"webnn/a.any.js": "first\n", "resources/testharness.js": "", "css/large.html": ""}


def git(root, *arguments):
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    return subprocess.check_output(["git", *author, *arguments], cwd=root, text=True).strip()


def commit(root, files):
    write_files(root, files)
    git(root, "add", ".")
    git(root, "commit", "-m", "Change")
    return git(root, "rev-parse", "HEAD")


@pytest.fixture
def upstream(tmp_path, monkeypatch):
    monkeypatch.setenv("WEBNN_PY_CACHE", str(tmp_path / "cache"))
    git(tmp_path, "init", "--initial-branch=trunk", "upstream")
    git(tmp_path / "upstream", "config", "uploadpack.allowFilter", "true")
    commit(tmp_path / "upstream", FILES)
    return tmp_path / "upstream"


def test_a_clone_is_sparse_and_shallow(upstream):
    revision = commit(upstream, {"webnn/b.any.js": ""})
    checkout = clone(str(upstream), "HEAD")
    assert checkout.revision == revision
    assert {path.name for path in checkout.root.iterdir()} == {".git", "resources", "webnn"}
    assert git(checkout.root, "rev-list", "--count", "HEAD") == "1"


def test_a_branch_moves_on_and_a_commit_stays(upstream):
    first = clone(str(upstream), "trunk")
    commit(upstream, {"webnn/a.any.js": "second\n"})
    assert (clone(str(upstream), "trunk").root / "webnn/a.any.js").read_text() == "second\n"
    assert clone(str(upstream), first.revision).digest == first.digest


def test_an_unknown_ref_is_named(upstream, capsys):
    assert main(["run", f"--repo={upstream}", "--ref=nowhere"]) == 2
    assert f"could not clone nowhere of {upstream.as_uri()}" in capsys.readouterr().err


def test_the_digest_knows_a_copy_and_notices_an_edit(upstream, tmp_path):
    copy = open_checkout(write_files(tmp_path / "copy", FILES))
    assert (copy.revision, copy.digest) == (None, open_checkout(upstream).digest)
    assert open_checkout(write_files(copy.root, {"webnn/a.any.js": "edited"})).digest != copy.digest


def test_another_folder_is_refused(tmp_path):
    with pytest.raises(CommandError, match="not a checkout of web-platform-tests: it has no webnn"):
        open_checkout(tmp_path)
