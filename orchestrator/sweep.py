"""A sweep's folder: one folder for each study, and a list of them."""

import hashlib
import json
import re
import uuid
from pathlib import Path
from typing import Any

from orchestrator.errors import UserError
from orchestrator.store import FILE_NAME

LIST_NAME = "sweep.json"
MAX_STUDIES = 1_000


def is_sweep(folder: Path) -> bool:
    return (folder / LIST_NAME).is_file()


def study_folders(folder: Path) -> list[Path]:
    """A sweep's studies or, for any other folder, that folder."""
    if not is_sweep(folder):
        return [folder]
    members = (folder / name for name in Sweep(folder).studies)
    return [member for member in members if (member / FILE_NAME).exists()]


class Sweep:
    """`studies` maps each folder's name to its swept `values` and its first `config`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        if (folder / FILE_NAME).exists():
            raise UserError(f"{folder} holds a single study, so it cannot hold a sweep")
        stored: Any = {"id": uuid.uuid4().hex, "studies": {}}
        try:
            stored = json.loads((folder / LIST_NAME).read_text()) if is_sweep(folder) else stored
            self.id: str = stored["id"]
            self.studies: dict[str, dict[str, Any]] = stored["studies"]
        except (ValueError, KeyError, TypeError):
            raise UserError(f"{folder / LIST_NAME} is damaged. Its studies still open") from None

    def place(self, key: Any, values: dict[str, str]) -> Path:
        """The folder of the study with this key: the same one whatever else is swept with it."""
        digest = hashlib.sha256(json.dumps(key, sort_keys=True).encode()).hexdigest()[:10]
        words = ",".join(f"{name}={value}" for name, value in values.items())
        readable = re.sub(r"[^\w.,=-]+", "_", words, flags=re.ASCII)[:80].lstrip(".-") or "study"
        known = (name for name in self.studies if name.endswith(f"-{digest}"))
        name = next(known, f"{readable}-{digest}")
        self.studies.setdefault(name, {}).update(values=values)
        return self.folder / name

    def save(self) -> None:
        draft = self.folder / f".{LIST_NAME}.new"
        draft.write_text(json.dumps({"id": self.id, "studies": self.studies}))
        draft.replace(self.folder / LIST_NAME)
