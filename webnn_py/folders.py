"""Write a bundle or an export into a folder that may also hold the user's files, without harming those.

A hidden record lists what was written. Only files that still match it are ever replaced or removed.
"""

import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

RECORD = ".webnn-py.json"


def check_folder(folder: Path) -> None:
    """Refuse a destination that cannot be a folder, before any time is spent on its files."""
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"{folder} is a file, not a folder")


def write_folder(folder: Path, files: Mapping[str, bytes], record_name: str = RECORD) -> None:
    """Make `folder` hold `files` in place of those in its record. On a conflict or a full disk, change nothing.

    The files appear in their order, and only once all of them are on the disk.
    """
    ours = {name for name, sha256 in _read_record(folder, record_name).items() if _digest_of(folder / name) == sha256}
    record = {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
    changed = {name: data for name, data in files.items() if _digest_of(folder / name) != record[name]}
    if conflicts := [name for name in changed if name not in ours and _is_taken(folder, name)]:
        raise FileExistsError(
            f"refusing to overwrite files in {folder} that webnn-py did not write, or that were edited: "
            f"{', '.join(conflicts)}. Remove them, or choose another folder"
        )
    changed[record_name] = json.dumps(record, indent=2).encode()
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".", dir=folder) as staging:
        for number, data in enumerate(changed.values()):
            Path(staging, str(number)).write_bytes(data)
        for number, name in enumerate(changed):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            Path(staging, str(number)).replace(folder / name)
    for name in ours - files.keys():
        (folder / name).unlink()


def _read_record(folder: Path, record_name: str) -> dict[str, str]:
    path = folder / record_name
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
