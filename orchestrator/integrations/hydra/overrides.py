"""Values in the grammar of Hydra's overrides, written without loading Hydra."""

import json
import re
from typing import Any

from orchestrator.errors import UserError
from orchestrator.storage.metadata import Metadata
from orchestrator.trial import Trial

_WORD = r"[a-zA-Z_][\w-]*"
_KEY = re.compile(rf"(\+\+?)?({_WORD}|\d+)([./@]({_WORD}|\d+))*", re.ASCII)
_NOT_TEXT = ("true", "false", "null", "inf", "nan")


def _value(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{_value(own)}" for key, own in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{','.join(map(_value, value))}]"
    if not isinstance(value, str):
        return json.dumps(value)
    if re.fullmatch(r"[a-zA-Z][\w./-]*", value, re.ASCII) and value.lower() not in _NOT_TEXT:
        return value
    value = re.sub(r"(\\*)\$\{", r"\1\1\\${", value)  # or OmegaConf would interpolate
    return "'" + re.sub(r"(\\*)('|\Z)", lambda m: m[1] * 2 + "\\'" * len(m[2]), value) + "'"


def override(name: str, value: Any) -> str:
    if not _KEY.fullmatch(name):
        raise UserError(f"Hydra cannot take the name {name!r} as a key. Use --json")
    return f"{name}={_value(value)}"


def overrides(params: dict[str, Any], written: dict[str, dict[str, list[Any]]]) -> list[str]:
    """An option that the user wrote in this grammar is written as they did."""
    return [
        f"{name}={written[name][key][0]}"
        if (key := json.dumps(value)) in written.get(name, ())
        else override(name, value)
        for name, value in params.items()
    ]


def replayed(trial: Trial, metadata: Metadata) -> list[str]:
    """Those that the trial got: a key that is swept today may then have been fixed."""
    then = (own for last, own in metadata.earlier_fixed if trial.id <= last)
    fixed = next(then, metadata.fixed or [])
    held = {text.partition("=")[0] for text in fixed}
    params = {name: value for name, value in trial.plain.items() if name not in held}
    return [*fixed, *overrides(params, metadata.written)]
