"""Write a bundle into a folder that may also hold the user's files, without harming those.

A hidden record lists what was written. Only files that still match it are ever replaced or removed.
"""

import json
import os
from pathlib import Path

from webnn_py.cli.errors import CommandError
from webnn_py.cli.files import Files, digest, write_atomically

RECORD = ".webnn-py.json"


def check_folder(folder: Path) -> None:
    """Refuse a destination that cannot be a folder, before any time is spent on the bundle."""
    if folder.exists() and not folder.is_dir():
        raise CommandError(f"{folder} is a file, not a folder")


def write_folder(folder: Path, files: Files) -> None:
    """Make `folder` hold `files` in place of an earlier bundle's. On a conflict, write nothing."""
    ours = {name for name, sha256 in _read_record(folder).items() if _digest_of(folder / name) == sha256}
    record = {name: digest(data) for name, data in files.items()}
    changed = [name for name in files if _digest_of(folder / name) != record[name]]
    if conflicts := [name for name in changed if name not in ours and _is_taken(folder, name)]:
        raise CommandError(
            f"refusing to overwrite files in {folder} that webnn-py did not write, or that were edited: "
            f"{', '.join(conflicts)}. Remove them, or choose another folder"
        )
    for name in changed:
        write_atomically(folder / name, files[name])
    for name in ours - files.keys():
        (folder / name).unlink()
    write_atomically(folder / RECORD, json.dumps(record, indent=2).encode())


def _read_record(folder: Path) -> dict[str, str]:
    path = folder / RECORD
    if not path.exists():
        return {}
    try:
        record = json.loads(path.read_bytes())
    except ValueError:
        record = None
    if not isinstance(record, dict):
        raise CommandError(f"{path} is not a record of a bundle: remove it, or choose another folder")
    inside = folder.resolve()
    return {name: sha256 for name, sha256 in record.items() if (folder / name).resolve().is_relative_to(inside)}


def _digest_of(path: Path) -> str:
    return digest(path.read_bytes()) if path.is_file() else "not a file"


def _is_taken(folder: Path, name: str) -> bool:
    """Say whether something stands at this name, or where one of its folders must go."""
    above = (folder / parent for parent in Path(name).parents)
    return os.path.lexists(folder / name) or any(os.path.lexists(path) and not path.is_dir() for path in above)
