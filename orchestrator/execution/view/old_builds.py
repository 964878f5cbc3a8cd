"""`make` takes an old build in the user's folder for the trial's own, whatever the flags.

A tear-down shows that by removing it. The trial then runs again in a view without it.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from orchestrator.execution.view import View

_known: dict[tuple[Path, str], set[str]] = defaultdict(set)  # by root and tear-down


def without_old_build(
    view: View, teardown: Sequence[Sequence[str]], found: Iterable[str] = ()
) -> View:
    """The view, less the files that have now or earlier been found to be an old build."""
    old_build = _known[view.root, repr(teardown)]
    old_build.update(found)
    return replace(view, without=tuple(old_build))
