"""Write a bundle or an export into a folder that may also hold the user's files, without harming those.

A hidden record lists what was written. Only files that still match it are ever replaced or removed.

Writers take turns. Each fills a hidden staging folder, ending with its record, and only then moves files into place.
So whenever a writer is killed, every file of ours matches the record in place or the staged one.
"""

import hashlib
import json
import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

if sys.platform == "emscripten":  # where no other process shares the files
    from contextlib import nullcontext as FileLock
else:
    from filelock import FileLock

RECORD = ".webnn-py.json"
_LOCK = ".webnn-py.lock"


def check_folder(folder: Path) -> None:
    """Refuse a destination that cannot be a folder, before any time is spent on its files."""
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"{folder} is a file, not a folder")


def write_folder(folder: Path, files: Mapping[str, bytes], record_name: str = RECORD, index: str = "") -> None:
    """Make `folder` hold `files` in place of those in its record. On a conflict or a full disk, change nothing.

    The files appear in their order, and only once all of them are on the disk. `index` is the one that names
    the others, if there is one. Those that the last index named stay, for the browsers that have it in their caches.
    """
    record = {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
    with _turn(folder), _staging(folder, record_name) as staging:
        ours = _unedited(folder, folder / record_name)
        changed = [name for name in files if _digest_of(folder / name) != record[name]]
        if conflicts := [name for name in changed if name not in ours and _is_taken(folder, name)]:
            raise FileExistsError(
                f"refusing to overwrite files in {folder} that webnn-py did not write, or that were edited: "
                f"{', '.join(conflicts)}. Remove them, or choose another folder"
            )
        if index in ours:
            last = (folder / index).read_bytes()
            record = {name: ours[name] for name in ours if index not in changed or name.encode() in last} | record
        for number, name in enumerate(changed):
            (staging / str(number)).write_bytes(files[name])
        _write_record(staging / record_name, record, staging)
        for number, name in enumerate(changed):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (staging / str(number)).replace(folder / name)
        for name in ours.keys() - record.keys():
            (folder / name).unlink()
        (staging / record_name).replace(folder / record_name)


@contextmanager
def _turn(folder: Path) -> Iterator[None]:
    """Wait until no one else writes into the folder. The system frees the lock of a process that dies."""
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / _LOCK):
        try:
            yield
        finally:
            with suppress(OSError):  # Windows cannot remove an open file; there, filelock does it afterwards.
                (folder / _LOCK).unlink()


@contextmanager
def _staging(folder: Path, record_name: str) -> Iterator[Path]:
    """Lend an empty staging folder. Before and after, clear up what an unfinished write left."""
    staging = (folder / record_name).with_suffix(".staging")

    def clear_up() -> None:
        if (staging / record_name).exists():  # Some of its files may be in place already.
            ours = _unedited(folder, folder / record_name) | _unedited(folder, staging / record_name)
            _write_record(folder / record_name, ours, staging)
        if staging.exists():
            shutil.rmtree(staging)

    clear_up()
    staging.mkdir()
    try:
        yield staging
    finally:
        clear_up()


def _write_record(path: Path, record: Mapping[str, str], staging: Path) -> None:
    draft = staging / "draft"
    draft.write_bytes(json.dumps(record, indent=2).encode())
    draft.replace(path)


def _unedited(folder: Path, record: Path) -> dict[str, str]:
    """Return the entries of a record that the folder's files still match."""
    return {
        name: sha256 for name, sha256 in _read_record(folder, record).items() if _digest_of(folder / name) == sha256
    }


def _read_record(folder: Path, path: Path) -> dict[str, str]:
    if not path.exists():
        return {}
    try:
        record = json.loads(path.read_bytes())
    except ValueError:
        record = None
    if not isinstance(record, dict):
        raise FileExistsError(f"{path} is not a record of a bundle or an export: remove it, or choose another folder")
    inside = folder.resolve()
    return {name: sha256 for name, sha256 in record.items() if (folder / name).resolve().is_relative_to(inside)}


def _digest_of(path: Path) -> str:
    if not path.is_file():
        return "not a file"
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _is_taken(folder: Path, name: str) -> bool:
    """Say whether something stands at this name, or where one of its folders must go."""
    above = (folder / parent for parent in Path(name).parents)
    return os.path.lexists(folder / name) or any(os.path.lexists(path) and not path.is_dir() for path in above)
