"""Write small checkouts around the copy of testharness.js that npm's wpt-runner ships."""

import shutil

from harness.fixtures import CHECKOUT

PACKAGES = CHECKOUT / "js_shim/node_modules"


def write_files(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, encoding="utf-8")
    return root


def write_checkout(root, files):
    shutil.copytree(PACKAGES / "wpt-runner/testharness", root / "resources")
    return write_files(root, files)
