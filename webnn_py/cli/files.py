"""Trees of files held in memory, and their passage to and from folders and zip archives."""

import hashlib
import io
import os
import zipfile
from pathlib import Path

Files = dict[str, bytes]
"""Contents by relative POSIX path."""


def digest(data: bytes) -> str:
    """Return the SHA-256 of `data` in hexadecimal."""
    return hashlib.sha256(data).hexdigest()


def under(prefix: str, files: Files) -> Files:
    """Return the same files, moved into the folder `prefix`."""
    return {f"{prefix}/{name}": data for name, data in files.items()}


def read_folder(folder: Path) -> Files:
    """Read every file below `folder`, except hidden ones and Python's caches."""
    files = {}
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder)
        if path.is_file() and not any(part.startswith((".", "__pycache__")) for part in name.parts):
            files[name.as_posix()] = path.read_bytes()
    return files


def write_atomically(path: Path, data: bytes) -> None:
    """Write a file so that no reader, and no later run, finds half of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        partial.write_bytes(data)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def read_zip(data: bytes) -> Files:
    """Unpack an archive."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {entry.filename: archive.read(entry) for entry in archive.infolist() if not entry.is_dir()}


def write_zip(files: Files, compression: int = zipfile.ZIP_DEFLATED) -> bytes:
    """Pack an archive. It holds no dates, so the same files always give the same bytes."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in sorted(files):
            archive.writestr(zipfile.ZipInfo(name), files[name], compression)
    return buffer.getvalue()
