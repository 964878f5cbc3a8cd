"""Names and settings in the forms that MLflow accepts."""

import hashlib
import json
import re
from typing import Any

from orchestrator.secrecy.urls import without_password


def safe_key(name: str) -> str:
    """A key that MLflow accepts. Different names give different keys."""
    safe = re.sub(r"[^\w. -]|^\.", "_", name, flags=re.ASCII)[:200]
    return (
        safe if safe == name else f"{safe}-{hashlib.sha256(ascii(name).encode()).hexdigest()[:8]}"
    )


def leaves(config: dict[str, Any], prefix: str = "") -> dict[str, str]:
    found: dict[str, str] = {}
    for key, value in config.items():
        if isinstance(value, dict) and key != "space":
            found |= leaves(value, f"{prefix}{key}.")
        elif key == "_target_":
            found[f"{prefix}name"] = value.rpartition(".")[2]
        elif value is not None:
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            found[safe_key(f"{prefix}{key}")] = without_password(text)[:6000]
    return found


def partition_tag(partition: list[list[str]]) -> str:
    """JSON. A tag holds 8,000 characters, so the smallest groups may have to give way."""
    kept = list(partition)
    while len(text := json.dumps(kept, ensure_ascii=False)) > 8000:
        kept = sorted(kept, key=len, reverse=True)[: len(kept) * 9 // 10]
    return text
