import pytest

from tests.wpt.checkouts import write_files
from wpt.manifest import discover, select

SOURCE = """\
// META: title=Sums
// META: global=window,dedicatedworker,shadowrealm
// META: variant=?cpu
// META: variant=?op=add&device=gpu
// META: script=../resources/helper.js
// META: script=/common/gc.js
// META: timeout=long

// META: variant=?too-late
"""


@pytest.fixture
def found(tmp_path):
    files = {
        "webnn/sums/add.https.any.js": SOURCE,
        "webnn/plain.any.js": "",
        "webnn/only.window.js": "",
        "webnn/page.html": "",
        "webnn/resources/helper.any.js": "",
    }
    return discover(write_files(tmp_path, files))


def test_there_is_a_test_for_each_global_and_variant(found):
    assert [(test.url, test.device, test.parameters) for test in found[0]] == [
        ("/webnn/only.window.html", None, ""),
        ("/webnn/plain.any.html", None, ""),
        ("/webnn/plain.any.worker.html", None, ""),
        ("/webnn/sums/add.https.any.html?cpu", "cpu", ""),
        ("/webnn/sums/add.https.any.html?op=add&device=gpu", "gpu", "op=add"),
        ("/webnn/sums/add.https.any.worker.html?cpu", "cpu", ""),
        ("/webnn/sums/add.https.any.worker.html?op=add&device=gpu", "gpu", "op=add"),
    ]


def test_scripts_are_relative_to_the_test(found):
    test = found[0][-1]
    assert (test.scripts, test.title, test.long) == (("/webnn/resources/helper.js", "/common/gc.js"), "Sums", True)


def test_what_is_left_out_has_a_reason(found):
    assert [omission.what for omission in found[1]] == ["file", "shadowrealm"]
    assert "no page" in found[1][-1].reason


def test_filters_match_anywhere_in_the_url_and_spare_tests_without_a_device(found):
    assert [test.url for test in select(found[0], ["worker"], ["cpu"])] == [
        "/webnn/plain.any.worker.html",
        "/webnn/sums/add.https.any.worker.html?cpu",
    ]
