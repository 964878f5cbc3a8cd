"""Tells a template's format from its names, or else from how it begins."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import PurePath

from orchestrator.execution.commands.formats import json_toml, lines, shell, xml, yaml
from orchestrator.execution.commands.formats.absent import without_void_lines, without_words
from orchestrator.execution.commands.formats.marks import Slots
from orchestrator.execution.commands.formats.runners import SHELL

Fill = Callable[[str, Slots], str]


def _fill_script(text: str, slots: Slots) -> str:
    return shell.fill(without_words(without_void_lines(text, slots), slots, is_script=True), slots)


_SUFFIXES: dict[Fill, str] = {
    json_toml.fill_json: "json jsonc json5 jsonl",
    json_toml.fill_toml: "toml",
    yaml.fill: "yaml yml",
    xml.fill: "xml xsd xsl plist html",
    _fill_script: "sh bash zsh ksh env sbatch slurm",
    lines.fill_ini: "ini cfg",
    lines.fill_conf: "conf",
    lines.fill_mysql: "cnf",
    lines.fill_properties: "properties",
    lines.fill_sql: "sql",
    lines.fill_code: "py js ts lua r c h cc cpp hpp go rs java tf tfvars hcl",
}
_BY_SUFFIX = {suffix: fill for fill, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}


def format_of(names: Sequence[str], text: str) -> Fill:
    """The last suffix that is known decides, so `db.json.in` is JSON."""
    for name in names:
        for suffix in reversed(PurePath(name).name.lower().split(".")[1:]):
            if suffix == "conf" and "postgres" in " ".join(names).lower():
                return partial(lines.fill_conf, is_postgres=True)
            if suffix in _BY_SUFFIX and not (suffix in ("conf", "cfg") and _by_content(text)):
                return _BY_SUFFIX[suffix]
    return _by_content(text) or lines.fill_text


def _by_content(text: str) -> Fill | None:
    first = text.lstrip("\ufeff").partition("\n")[0]
    if first.startswith("#!") and any(map(SHELL.fullmatch, re.split(r"[/\s]", first))):
        return _fill_script
    if first.startswith("<?xml"):
        return xml.fill
    if first.startswith("%YAML") or first.strip() == "---":
        return yaml.fill
    return json_toml.fill_json if json_toml.is_json(text.lstrip("\ufeff")) else None
