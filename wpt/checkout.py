"""Find or make a checkout of web-platform-tests, and identify the tests in it."""

import hashlib
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

from webnn_py.cli.cache import cache_folder
from webnn_py.cli.errors import CommandError
from webnn_py.cli.programs import run

UPSTREAM = "https://github.com/web-platform-tests/wpt"
_FOLDERS = ("webnn", "resources", "common", "interfaces")


class Checkout(NamedTuple):
    root: Path
    revision: str | None  # None for a copy that has no .git
    digest: str  # of everything in webnn/, so it also recognises such a copy and notices an edit


def open_checkout(root: Path) -> Checkout:
    for needed in ("webnn", "resources/testharness.js"):
        if not (root / needed).exists():
            raise CommandError(f"{root} is not a checkout of web-platform-tests: it has no {needed}")
    return Checkout(root.resolve(), _revision(root), _digest(root / "webnn"))


def clone(repository: str, ref: str) -> Checkout:
    """Fetch one commit's WebNN tests and harness into the cache. A later call brings the clone up to date."""
    if not shutil.which("git"):
        raise CommandError("git is not on the PATH: install it, or name a checkout with --wpt")
    if Path(repository).is_dir():
        repository = Path(repository).resolve().as_uri()  # A bare path would turn off --depth.
    root = cache_folder() / "wpt" / hashlib.sha256(f"{repository} {ref}".encode()).hexdigest()[:16]
    root.mkdir(parents=True, exist_ok=True)
    for command in (
        ["init"],
        ["config", "remote.origin.url", repository],
        ["config", "core.autocrlf", "false"],
        ["sparse-checkout", "set", "--cone", *_FOLDERS],
        ["fetch", "--depth=1", "--filter=blob:none", "--", "origin", ref],
        ["checkout", "--force", "--detach", "FETCH_HEAD"],
    ):
        run(f"clone {ref} of {repository}", ["git", *command], cwd=root)
    return open_checkout(root)


def _revision(root: Path) -> str | None:
    if not (root / ".git").exists() or not shutil.which("git"):
        return None
    head = subprocess.run(["git", "rev-parse", "HEAD"], cwd=root, capture_output=True, text=True)
    return None if head.returncode else head.stdout.strip()


def _digest(folder: Path) -> str:
    digest = hashlib.sha256()
    files = (path for path in folder.rglob("*") if path.is_file() and not path.name.startswith("."))
    for name in sorted(path.relative_to(folder).as_posix() for path in files):
        contents = (folder / name).read_bytes().replace(b"\r\n", b"\n")
        digest.update(name.encode() + b"\0" + hashlib.sha256(contents).digest())
    return digest.hexdigest()
