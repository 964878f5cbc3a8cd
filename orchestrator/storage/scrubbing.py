"""Removes the secrets that formats 1 and 2 stored: from the database, and from the files around it.

Each becomes a reference to a variable, so that the study can still be resumed.
"""

import json
import os
import re
import sqlite3
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

from orchestrator.secrecy import urls
from orchestrator.secrecy.literals import Literals, read_source
from orchestrator.secrecy.mask import Mask
from orchestrator.secrecy.recognition import Kind, kind_of
from orchestrator.secrecy.references import (
    REFERENCE,
    Reference,
    each_kept,
    each_text,
    escaped,
)

SWEEP_FILE, SWEEP_FORMAT = "addbo-sweep.json", 3
_INTERPOLATION = re.compile(r"(?<!\\)(\$\{(?:[^{}]|\$\{[^{}]*\})*\})")
_OUTPUTS = "stdout.txt", "stderr.txt", "setup.txt", ".hydra/*.yaml", "*.log"


def _at(tree: Any, key: str) -> Any:
    for part in key.split("."):
        tree = tree.get(part) if isinstance(tree, dict) else None
    return tree


class Scrubber:
    """For one study. It learns the secrets from the config, and then finds them in other text."""

    def __init__(self, config: Any) -> None:
        self._source = read_source(config)
        self._literals = Literals()
        self._referenced: dict[str, str] = {}  # the names of variables, by their old values

    def mask(self) -> Mask:
        return Mask({**self._literals.mask().names, **self._referenced})

    def config(self, config: Any) -> Any:
        return self._literals.repeated_in(each_kept(config, self.at_key))

    def at_key(self, stored: Any, key: str) -> Any:
        stored = each_text(stored, lambda text, _: escaped(text))
        stored = self._as_in_source(stored, _at(self._source, key), key.rpartition(".")[2])
        return self._literals.at_key(stored, key)

    def change(self, key: str, value: Any) -> Any:
        """One side of a recorded change."""
        if key == "overrides":
            return self.overrides(value)
        for part in reversed(key.split(".")):
            value = {part: value}
        return _at(self.config(value), key)

    def overrides(self, overrides: Any) -> Any:
        return each_text(overrides, self._literals.in_text)

    def text(self, tree: Any) -> Any:
        """That is only ever shown."""
        mask = self.mask()
        return each_text(tree, lambda text, _: urls.without_password(mask.text(text)))

    def _as_in_source(self, stored: Any, source: Any, key: str) -> Any:
        """With the references that the source has in the same places."""
        if isinstance(stored, dict):
            given = source if isinstance(source, dict) else {}
            return {k: self._as_in_source(v, given.get(k), k) for k, v in stored.items()}
        if isinstance(stored, list):
            is_alike = isinstance(source, list) and len(source) == len(stored)
            pairs = zip(stored, source if is_alike else [None] * len(stored), strict=True)
            keys = ["", *(word if isinstance(word, str) else "" for word in stored)]
            return [self._as_in_source(*pair, keys[place]) for place, pair in enumerate(pairs)]
        if not isinstance(stored, str):
            return stored
        found = self._matched(stored, source, key) if isinstance(source, str) else None
        return found or self._from_environment(stored)

    def _matched(self, stored: str, source: str, key: str) -> str | None:
        """None if the source has no interpolation here, or was edited."""
        pieces = _INTERPOLATION.split(re.sub(r"(?<!\\)\$\{([\w.]+)\}", self._followed, source))
        texts = [re.escape(escaped(text.replace("\\${", "${"))) for text in pieces[::2]]
        match = re.fullmatch("(.*)".join(texts), stored, re.DOTALL)
        if not match or len(pieces) == 1:
            return None
        for group in range(len(texts) - 1, 0, -1):
            before, after = stored[: match.start(group)], stored[match.end(group) :]
            text = self._interpolated(match[group], pieces[2 * group - 1], f"{key}={before}")
            stored = before + text + after
        return stored

    def _followed(self, interpolation: re.Match[str]) -> str:
        text = _at(self._source, interpolation[1])
        return text if isinstance(text, str) and "oc.env:" in text else interpolation[0]

    def _interpolated(self, value: str, interpolation: str, before: str) -> str:
        """A variable that is plainly a setting keeps the value with which the trials ran."""
        named = re.search(r"oc\.env: *([A-Za-z_]\w*)", interpolation)
        if not named:  # it may lead to another key that has a reference
            return Mask(self._referenced).text(value)
        has_password = Literals().in_text(value) != value
        if kind_of(named[1], value, before) is Kind.SETTING and not has_password:
            return value
        self._literals.in_text(value)
        self._referenced[value] = named[1]
        simple = REFERENCE.fullmatch(interpolation)
        is_default = simple and Reference.of(simple).default == value
        default = self._literals.in_text(value, named[1]) if is_default else None
        return str(Reference(named[1], default))

    def _from_environment(self, stored: str) -> str:
        """If the source was edited, a variable that it names may still have its old value."""
        for name in re.findall(r"oc\.env: *([A-Za-z_]\w*)", json.dumps(self._source)):
            value = os.environ.get(name, "")
            if kind_of(name, value) is not Kind.SETTING and value in stored:
                self._referenced[value] = name
                stored = Mask({value: name}).text(stored)
        return stored


def _meta(db: sqlite3.Connection) -> dict[str, Any]:
    return {key: json.loads(value) for key, value in db.execute("SELECT * FROM meta").fetchall()}


def _scrubbed(db: sqlite3.Connection) -> tuple[Scrubber, dict[str, Any], list[list[Any]]]:
    """What has learnt the secrets, the metadata, and the changes as (old, new, row)."""
    meta = _meta(db)
    scrubber = Scrubber(meta.get("config"))
    meta["config"] = scrubber.config(meta.get("config"))
    for key in ("fixed", "earlier_fixed"):
        meta[key] = scrubber.overrides(meta.get(key))
    changes = []
    for row, key, *sides in db.execute("SELECT rowid, key, old, new FROM changes").fetchall():
        changes.append([*(scrubber.change(key, json.loads(side)) for side in sides), row])
    if tracking := meta.get("mlflow"):
        scrubber.at_key(tracking["uri"], "mlflow.uri")
        tracking["uri"] = urls.starred(tracking["uri"])
    if sources := meta.get("warm_starts"):
        meta["warm_starts"] = {urls.starred(source): at for source, at in sources.items()}
    meta["ended"] = scrubber.text(meta.get("ended"))
    return scrubber, meta, scrubber.text(changes)


def scrub_database(db: sqlite3.Connection) -> None:
    scrubber, meta, changes = _scrubbed(db)
    rows = [(json.dumps(value), key) for key, value in meta.items()]
    db.executemany("UPDATE meta SET value = ? WHERE key = ?", rows)
    for old, new, change in changes:
        sides = json.dumps(old), json.dumps(new)
        db.execute("UPDATE changes SET old = ?, new = ? WHERE rowid = ?", [*sides, change])
    worded = "SELECT id, error, attributes FROM trials WHERE error NOT NULL OR attributes != '{}'"
    for trial, error, attributes in db.execute(worded).fetchall():
        error, attributes = scrubber.text([error, json.loads(attributes)])
        row = error, json.dumps(attributes), trial
        db.execute("UPDATE trials SET error = ?, attributes = ? WHERE id = ?", row)


def scrubbed_sweep(stored: dict[str, Any]) -> dict[str, Any]:
    """The content of a sweep's file, in today's format."""
    if stored.get("format") == SWEEP_FORMAT:
        return stored
    for study in stored["studies"].values():
        scrubber = Scrubber(study["config"])
        study["config"] = scrubber.config(study["config"])
        study["values"] = scrubber.text(study.get("values", {}))
    return stored | {"format": SWEEP_FORMAT}


def _replace(file: Path, text: str) -> None:
    draft = file.with_name(f".{file.name}.{os.getpid()}")
    draft.write_text(text, errors="surrogateescape")
    draft.replace(file)


def _scrub_sweep(file: Path) -> None:
    with suppress(FileNotFoundError, ValueError, LookupError, TypeError, AttributeError):
        stored = json.loads(file.read_text())
        if stored.get("format") != SWEEP_FORMAT:
            _replace(file, json.dumps(scrubbed_sweep(stored)))


def _scrub_job(file: Path, scrubber: Scrubber) -> None:
    with suppress(FileNotFoundError, ValueError, LookupError, TypeError):
        job = json.loads(file.read_text())
        if not REFERENCE.search(json.dumps(job)):
            job |= {k: scrubber.at_key(job[k], f"ray.{k}") for k in ("address", "runtime_env")}
            _replace(file, json.dumps(job))


def _scrub_script(file: Path, mask: Mask) -> None:
    """It stays a script, in which a secret stood either bare or between single quotes."""

    def expanded(reference: re.Match[str]) -> str:
        before = re.sub(r"""'"'"'|'[^']*'""", "", reference.string[: reference.start()])
        return f"""'"${reference[1]}"'""" if "'" in before else f'"${reference[1]}"'

    script = file.read_text(errors="surrogateescape")
    if mask.text(script) != script:
        _replace(file, REFERENCE.sub(expanded, mask.text(script)))


def scrub_files(db: sqlite3.Connection, folder: Path) -> None:
    """Call it before the database is upgraded, which forgets what the secrets were."""
    scrubber, _, _ = _scrubbed(db)
    for place in (folder, folder.absolute().parent):
        if place == folder or (place / SWEEP_FILE).exists():
            _scrub_sweep(place / SWEEP_FILE)
            _scrub_job(place / "job.json", scrubber)
    mask = scrubber.mask()
    if not mask:
        return
    (folder / ".mlflow.json").unlink(missing_ok=True)  # each run writes its own
    for name in ("report.html", "multirun.yaml"):
        mask.file(folder / name)
    for trial in [*folder.glob("trials/*/"), *folder.glob("trials/*/repeat-*/")]:
        for file in chain(*map(trial.glob, _OUTPUTS)):
            mask.file(file)
        if (trial / "command.sh").is_file():
            _scrub_script(trial / "command.sh", mask)
