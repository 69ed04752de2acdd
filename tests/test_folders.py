"""A bundle replaces its own files and never anyone else's."""

import json
import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from webnn_py.cli.files import digest, read_folder
from webnn_py.folders import RECORD, write_folder


def test_a_new_bundle_replaces_the_old_and_leaves_the_users_files(tmp_path):
    (tmp_path / "mine.html").write_bytes(b"mine")
    write_folder(tmp_path, {"webnn.js": b"1", "licenses/old.txt": b"1"})
    write_folder(tmp_path, {"webnn.js": b"2"})
    assert read_folder(tmp_path) == {"mine.html": b"mine", "webnn.js": b"2"}


@pytest.mark.parametrize("taken", ["manifest.json", "licenses", "manifest.json/inner"])
def test_a_file_in_the_way_stops_everything(tmp_path, taken):
    (tmp_path / taken).parent.mkdir(exist_ok=True)
    (tmp_path / taken).write_bytes(b"mine")
    with pytest.raises(FileExistsError, match=f"refusing to overwrite .*: {taken.split('/')[0]}"):
        write_folder(tmp_path, {"webnn.js": b"1", "manifest.json": b"1", "licenses/a.txt": b"1"})
    assert read_folder(tmp_path) == {taken: b"mine"}


def test_a_file_that_the_user_edited_is_neither_replaced_nor_removed(tmp_path):
    write_folder(tmp_path, {"index.html": b"1"})
    (tmp_path / "index.html").write_bytes(b"edited")
    with pytest.raises(FileExistsError, match=r"index\.html"):
        write_folder(tmp_path, {"index.html": b"2"})
    write_folder(tmp_path, {"webnn.js": b"2"})
    assert (tmp_path / "index.html").read_bytes() == b"edited"


def test_a_dangling_link_is_the_users_too(tmp_path):
    (tmp_path / "webnn.js").symlink_to("elsewhere")
    with pytest.raises(FileExistsError, match=r"webnn\.js"):
        write_folder(tmp_path, {"webnn.js": b"1"})


def test_an_interrupted_run_can_be_finished(tmp_path):
    (tmp_path / "webnn.js").write_bytes(b"1")
    write_folder(tmp_path, {"webnn.js": b"1", "numpy.zip": b"1"})
    assert read_folder(tmp_path) == {"webnn.js": b"1", "numpy.zip": b"1"}


def test_the_record_has_no_say_outside_its_folder(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "neighbour").write_bytes(b"mine")
    (tmp_path / "out" / RECORD).write_text(json.dumps({"../neighbour": digest(b"mine")}))
    write_folder(tmp_path / "out", {"webnn.js": b"1"})
    assert (tmp_path / "neighbour").read_bytes() == b"mine"


@pytest.mark.parametrize("text", ["{", "[]"])
def test_a_damaged_record_is_named(tmp_path, text):
    (tmp_path / RECORD).write_text(text)
    with pytest.raises(FileExistsError, match="is not a record of a bundle"):
        write_folder(tmp_path, {"webnn.js": b"1"})


def version(name):
    return {f"weights-{name}": name.encode(), "index.mjs": f"weights-{name}".encode()}


def assert_holds_only(folder, files):
    assert read_folder(folder) == files
    assert {path.name for path in folder.iterdir()} == {*files, RECORD}


def test_writers_at_once_leave_one_whole_version(tmp_path, monkeypatch):
    replace = os.replace
    monkeypatch.setattr(os, "replace", lambda *paths: (time.sleep(0.01), replace(*paths)))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda name: write_folder(tmp_path, version(name)), "abcd"))
    assert_holds_only(tmp_path, version((tmp_path / "index.mjs").read_text()[-1]))


def remains_of_kills(folder, files, copies):
    """Write into the folder, and copy it before each change to the disk, as a kill at that moment would leave it."""
    remains = []

    def copying_first(change):
        def copy_and_change(*arguments, **options):
            remains.append(shutil.copytree(folder, copies / str(len(remains))))
            return change(*arguments, **options)

        return copy_and_change

    with pytest.MonkeyPatch.context() as patch:
        for owner, name in [(Path, "write_bytes"), (os, "replace"), (os, "unlink"), (os, "rmdir")]:
            patch.setattr(owner, name, copying_first(getattr(owner, name)))
        write_folder(folder, files)
    return remains


def test_a_kill_at_any_step_even_of_clearing_up_leaves_a_whole_version_and_the_next_write_clears_up(tmp_path):
    write_folder(tmp_path / "site", version("a"))
    for once in remains_of_kills(tmp_path / "site", version("b"), tmp_path / "once"):
        for twice in remains_of_kills(once, version("c"), tmp_path / "twice" / once.name):
            assert (twice / (twice / "index.mjs").read_text()).is_file()
            write_folder(twice, version("d"))
            assert_holds_only(twice, version("d"))
