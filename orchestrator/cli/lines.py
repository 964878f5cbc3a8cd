"""The layout of a summary: a label on the left of each line, and no long lists."""

from collections.abc import Sequence

from orchestrator.inputs.text import printable

MAX_ITEMS = 12  # parameters, groups or trials in one list


def line(label: str, text: str) -> None:
    """An empty label continues the line before."""
    print(printable(f"{label:11}{text}"))


def abridged(items: Sequence[str], separator: str) -> str:
    shown = list(items[:MAX_ITEMS])
    if len(items) > MAX_ITEMS:
        shown.append(f"... {len(items) - MAX_ITEMS} more")
    return separator.join(shown)
