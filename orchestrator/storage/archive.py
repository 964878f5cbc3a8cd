"""A folder as bytes, for machines that share no disk."""

import io
import zipfile
from pathlib import Path

from orchestrator.storage.database import FILE_NAME

MAX_BYTES = 256 * 2**20
_NOTE = "{}.not-copied"


def pack(folder: Path) -> bytes:
    """Takes studies, then files from the smallest up. One past the limit leaves a note instead."""
    sizes = {file: file.stat().st_size for file in folder.rglob("*") if file.is_file()}
    room, stream = MAX_BYTES, io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as packed:
        for file in sorted(sizes, key=lambda file: (file.name != FILE_NAME, sizes[file])):
            name = str(file.relative_to(folder))
            room -= sizes[file]
            if room >= 0 or file.name == FILE_NAME:
                packed.write(file, name)
            else:
                packed.writestr(_NOTE.format(name), f"Only {MAX_BYTES >> 20} MiB are copied.\n")
    return stream.getvalue()


def unpack(packed: bytes, folder: Path) -> None:
    zipfile.ZipFile(io.BytesIO(packed)).extractall(folder)
