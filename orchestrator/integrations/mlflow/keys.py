"""Names, settings and times in the forms that MLflow accepts."""

import hashlib
import json
import re
from typing import Any

from orchestrator.secrecy.urls import without_password

MAX_PARAM = 6000  # characters in a param's value
MAX_TAG = 8000  # characters in a tag's value


def milliseconds(seconds: float | None) -> int:
    """A time or a duration in MLflow's unit. An unknown one is 0."""
    return int(1000 * (seconds or 0))


def safe_key(name: str) -> str:
    """A key that MLflow accepts. Different names give different keys."""
    safe = re.sub(r"[^\w. -]|^\.", "_", name, flags=re.ASCII)[:200]
    if safe == name:
        return name
    digest = hashlib.sha256(ascii(name).encode()).hexdigest()
    return f"{safe}-{digest[:8]}"


def leaves(config: dict[str, Any], prefix: str = "") -> dict[str, str]:
    """A config as params, by dotted key. The space is a single one."""
    found: dict[str, str] = {}
    for key, value in config.items():
        if isinstance(value, dict) and key != "space":
            found |= leaves(value, f"{prefix}{key}.")
        elif key == "_target_":
            found[f"{prefix}name"] = value.rpartition(".")[2]
        elif value is not None:
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            found[safe_key(f"{prefix}{key}")] = without_password(text)[:MAX_PARAM]
    return found


def partition_tag(partition: list[list[str]]) -> str:
    """The partition as JSON, without its smallest groups if it would not fit in a tag."""
    kept = list(partition)
    while True:
        text = json.dumps(kept, ensure_ascii=False)
        if len(text) <= MAX_TAG:
            return text
        largest_first = sorted(kept, key=len, reverse=True)
        kept = largest_first[: len(kept) * 9 // 10]
