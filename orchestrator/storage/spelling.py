"""Parameters as the user's program got them, where a study stores them in another form."""

import json
from collections.abc import Mapping
from typing import Any

from orchestrator.space.parameters import as_text
from orchestrator.storage.metadata import Metadata


def as_ran(params: Mapping[str, Any], metadata: Metadata) -> dict[str, Any]:
    """Takes a trial's `plain` parameters.

    A command gets an option as it was typed, so the stored 3.1 may have run as the text "3.10".
    A Hydra app gets a list or a mapping, of which the study stores the text.
    """
    typed = _typed_for_command(metadata)
    ran = {}
    for name, value in params.items():
        options = metadata.written.get(name, {})
        if json.dumps(value) in options:
            _, ran[name] = options[json.dumps(value)]
        else:
            ran[name] = _respelled(value, typed.get(name, {}))
    return ran


def _typed_for_command(metadata: Metadata) -> dict[str, Mapping[str, str]]:
    """For each parameter, a map from a value's usual text to the text that the user typed."""
    task = (metadata.config or {}).get("task", {})
    if not task.get("command"):
        return {}
    return {name: spec.get("written", {}) for name, spec in task["space"].items()}


def _respelled(value: Any, typed: Mapping[str, str]) -> Any:
    if not typed:
        return value
    if isinstance(value, list):
        return [_respelled(entry, typed) for entry in value]
    return typed.get(as_text(value), value)
