"""Values in the grammar of Hydra's overrides, written without loading Hydra."""

import json
import math
import re
from typing import Any

from orchestrator.engine.spelling import Spelling
from orchestrator.errors import UserError
from orchestrator.storage.metadata import Metadata
from orchestrator.trial import Trial

_WORD = r"[a-zA-Z_][\w-]*"
_KEY = re.compile(rf"(\+\+?)?({_WORD}|\d+)([./@]({_WORD}|\d+))*", re.ASCII)
_NOT_TEXT = ("true", "false", "null", "inf", "nan")


def text_of(value: Any) -> str:
    """What Hydra reads back as that value."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{text_of(entry)}" for key, entry in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{','.join(map(text_of, value))}]"
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)  # Hydra would read JSON's Infinity as text
    if not isinstance(value, str):
        return json.dumps(value)
    if re.fullmatch(r"[a-zA-Z][\w./-]*", value, re.ASCII) and value.lower() not in _NOT_TEXT:
        return value
    return _quoted(value)


def _quoted(text: str) -> str:
    """Backslashes are doubled only where they would escape something."""
    text = re.sub(r"(\\*)\$\{", r"\1\1\\${", text)  # or OmegaConf would interpolate
    text = re.sub(r"(\\+)('|\Z)", r"\1\1\2", text)  # those before a quote, the closing one too
    text = text.replace("'", r"\'")
    return f"'{text}'"


def override(name: str, value: Any) -> str:
    if not _KEY.fullmatch(name):
        raise UserError(f"Hydra cannot take the name {name!r} as a key. Use --json")
    return f"{name}={text_of(value)}"


def overrides(params: dict[str, Any], written: dict[str, dict[str, list[Any]]]) -> list[str]:
    """An option that the user wrote in this grammar is written as they did."""
    lines = []
    for name, value in params.items():
        options = written.get(name, {})
        if json.dumps(value) in options:
            text, _ = options[json.dumps(value)]
            lines.append(f"{name}={text}")
        else:
            lines.append(override(name, value))
    return lines


def replayed(trial: Trial, metadata: Metadata) -> list[str]:
    """The overrides that the trial got. A key that is swept today may then have been fixed."""
    fixed = _fixed_for(trial, metadata)
    held = {text.partition("=")[0] for text in fixed}
    params = {name: value for name, value in trial.plain.items() if name not in held}
    params = Spelling.of(metadata).as_typed(params)
    return [*fixed, *overrides(params, metadata.written)]


def _fixed_for(trial: Trial, metadata: Metadata) -> list[str]:
    for last_trial, fixed in metadata.earlier_fixed:
        if trial.id <= last_trial:
            return fixed
    return metadata.fixed or []
