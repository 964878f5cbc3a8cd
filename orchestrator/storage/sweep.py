"""A sweep's folder: one folder for each study, and a list of them."""

import hashlib
import json
import re
import uuid
from pathlib import Path
from typing import Any

from orchestrator.errors import UserError
from orchestrator.space.parameters import as_text
from orchestrator.storage.database import FILE_NAME
from orchestrator.storage.metadata import differences, with_former_default
from orchestrator.storage.scrubbing import SWEEP_FILE, SWEEP_FORMAT, scrubbed_sweep

LIST_NAME = SWEEP_FILE
MAX_STUDIES = 1_000
_GROUPS = "task", "optimizer"  # of Hydra's config, whose options make different studies


def is_sweep(folder: Path) -> bool:
    return (folder / LIST_NAME).is_file()


def study_folders(folder: Path) -> list[Path]:
    """A sweep's studies or, for any other folder, that folder."""
    if not is_sweep(folder):
        return [folder]
    members = (folder / name for name in Sweep(folder).studies)
    return [member for member in members if (member / FILE_NAME).exists()]


def _at(config: Any, key: str) -> Any:
    for part in key.split("."):
        config = config.get(part) if isinstance(config, dict) else None
    return config


class Sweep:
    """`studies` maps each folder's name to its `identity` and `config`. `keys` were ever swept."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        if (folder / FILE_NAME).exists():
            raise UserError(f"{folder} holds a single study, so it cannot hold a sweep")
        stored: Any = {"id": uuid.uuid4().hex, "keys": [], "studies": {}}
        try:
            stored = json.loads((folder / LIST_NAME).read_text()) if is_sweep(folder) else stored
            stored = scrubbed_sweep(stored)
            self.id: str = stored["id"]
            self.keys: list[str] = stored["keys"]
            self.studies: dict[str, dict[str, Any]] = stored["studies"]
        except (ValueError, KeyError, TypeError, AttributeError):
            raise UserError(f"{folder / LIST_NAME} is damaged. Its studies still open") from None

    def place(self, identity: Any, config: dict[str, Any], values: dict[str, str]) -> Path:
        """The folder of the study that has this identity and agrees on every swept key."""
        digest = _digest(identity)
        digests = [digest]
        if "optimizer.group_size" not in self.keys:
            former = identity | {"optimizer": with_former_default(identity["optimizer"])}
            digests.append(_digest(former))
        for name, study in self.studies.items():
            if study["identity"] in digests and self._swept_alike(study["config"], config):
                study["config"] = config
                return self.folder / name
        words = ",".join(f"{key}={value}" for key, value in values.items())
        readable = re.sub(r"[^\w.,=-]+", "_", words, flags=re.ASCII)[:80].lstrip(".-") or "study"
        swept = [_at(config, key) for key in self.keys]
        name = f"{readable}-{_digest([digest, swept])}"
        self.studies[name] = {"identity": digest, "config": config, "values": values}
        return self.folder / name

    def _swept_alike(self, stored: dict[str, Any], config: dict[str, Any]) -> bool:
        """The identity has the whole of the optimiser's settings."""
        keys = (key for key in self.keys if key != "optimizer")
        return all(_at(stored, key) == _at(config, key) for key in keys)

    def _telling_keys(self) -> tuple[list[str], list[str]]:
        """The groups whose option differs between the studies, and the other keys that do."""
        configs = [study["config"] for study in self.studies.values()]
        varied = {key for config in configs for key, _, _ in differences(configs[0], config)}
        groups = [group for group in _GROUPS if group in self.keys or f"{group}._target_" in varied]
        swept = [key for key in self.keys if key not in groups and key != "experiment"]
        defining = {"seed", *_GROUPS} - set(groups)
        others = [key for key in varied - set(swept) if key.partition(".")[0] in defining]
        return groups, swept + sorted(others)

    def labels(self) -> dict[str, dict[str, str]]:
        """For each study, the settings that tell it from the others."""
        groups, keys = self._telling_keys()
        labels = {}
        for name, study in self.studies.items():
            config = study["config"]
            options = {
                group: study["values"].get(group) or _kind(config[group]) for group in groups
            }
            labels[name] = options | {key: as_text(_at(config, key)) for key in keys}
        return labels

    def short_names(self) -> dict[str, str]:
        """For each study, like `random seed=2`: the option of a group speaks for itself."""
        names = {}
        for name, label in self.labels().items():
            words = [value if key in _GROUPS else f"{key}={value}" for key, value in label.items()]
            names[name] = " ".join(words) or name
        return names

    def save(self) -> None:
        draft = self.folder / f".{LIST_NAME}.new"
        content = {"id": self.id, "keys": self.keys, "studies": self.studies}
        draft.write_text(json.dumps(content | {"format": SWEEP_FORMAT}))
        draft.replace(self.folder / LIST_NAME)


def _kind(section: dict[str, Any]) -> str:
    return str(section.get("_target_", "own")).rpartition(".")[2].lower()


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:10]
