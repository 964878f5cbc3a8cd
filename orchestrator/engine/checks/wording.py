"""How the results of checks write their numbers."""

from collections.abc import Mapping


def listed(by_objective: Mapping[str, float | None], digits: int = 6) -> str:
    """Like `0.3` or, with several objectives, `loss=0.3 size=12`. None is left out."""
    words = []
    for name, number in by_objective.items():
        if number is not None:
            label = f"{name}=" if len(by_objective) > 1 else ""
            words.append(f"{label}{number:.{digits}g}")
    return " ".join(words)
