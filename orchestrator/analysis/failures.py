"""Sorts the failures by their reasons, and finds the settings that go with each."""

import re
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, xlogy

from orchestrator.analysis.wording import shown
from orchestrator.engine.snapshot import Snapshot
from orchestrator.errors import is_finite
from orchestrator.space.parameters import Choice
from orchestrator.space.space import Params
from orchestrator.trial import Status, Trial

_CODES = (
    r"\b(?:HTTP\S*|status|code|errno|error|signal|exit)\W{0,3}\d+|\b[45]\d\d\b(?![.,]\d| ?m?s\b)"
)
_FEW = 3  # reasons that differ only in their numbers stay apart, if there are no more
_FALSE_ALARM = 0.01  # over all the splits that are tried
_SPLITS, _SHOWN, _EXPLAINED = 12, 3, 5  # of a range; settings for each kind; kinds that get any


@dataclass(frozen=True)
class Kind:
    trials: list[Trial]
    settings: list[str]  # that go with it


def _grouped(failed: list[Trial]) -> list[list[Trial]]:
    alike: dict[str, dict[str, list[Trial]]] = defaultdict(lambda: defaultdict(list))
    for trial in failed:
        first = (trial.error or "").partition("\n")[0]
        key = re.sub(rf"({_CODES})|\d[\w.+-]*", lambda m: m[1] or "#", first, flags=re.IGNORECASE)
        alike[key][first].append(trial)
    groups: list[list[Trial]] = []
    for texts in alike.values():
        recurring = len(texts) <= _FEW and all(len(own) > 1 for own in texts.values())
        groups += texts.values() if recurring else [[t for own in texts.values() for t in own]]
    return sorted(groups, key=len, reverse=True)


def _evidence(inside: np.ndarray, failed: np.ndarray) -> float:
    """The G statistic, if failures are commoner inside."""
    if inside.all() or not inside.any() or failed[inside].mean() <= failed[~inside].mean():
        return 0.0
    seen = np.array([[(a & b).sum() for b in (failed, ~failed)] for a in (inside, ~inside)])
    return float(2 * xlogy(seen, seen * seen.sum() / np.outer(seen.sum(1), seen.sum(0))).sum())


def _splits(
    snapshot: Snapshot, axis: str, values: list[object], failed: np.ndarray
) -> dict[str, np.ndarray]:
    if isinstance(snapshot.space.axes[axis], Choice):
        texts = np.array(["" if value is ... else shown(snapshot, axis, value) for value in values])
        return {f"{axis} = {text}": texts == text for text in sorted(set(texts[failed]) - {""})}
    numbers = np.array([value if is_finite(value) else np.nan for value in values], dtype=float)
    if np.isnan(numbers[failed]).all():
        return {}
    splits: dict[str, np.ndarray] = {}
    for cut in np.unique(
        np.nanquantile(numbers[failed], np.linspace(0, 1, _SPLITS), method="nearest")
    ).tolist():
        text = shown(snapshot, axis, cut)
        splits |= {f"{axis} ≥ {text}": numbers >= cut, f"{axis} ≤ {text}": numbers <= cut}
    return splits


def _settings(snapshot: Snapshot, views: list[Params], failed: np.ndarray) -> list[str]:
    """Each after the first must tell more than those before it have."""
    splits = {
        (axis, text): inside
        for axis in snapshot.space.names
        for text, inside in _splits(
            snapshot, axis, [own.get(axis, ...) for own in views], failed
        ).items()
    }
    found, strata, tried = list[str](), np.zeros(len(failed), dtype=int), len(splits)
    while splits and len(found) < _SHOWN:
        parts = [strata == own for own in np.unique(strata[failed])]
        scores = {
            key: sum(_evidence(inside[p], failed[p]) for p in parts)
            for key, inside in splits.items()
        }
        axis, text = max(scores, key=scores.__getitem__)
        if chdtrc(len(parts), scores[axis, text]) * tried > 2 * _FALSE_ALARM:
            break
        inside = splits.pop((axis, text))
        strata = 2 * strata + inside
        found.append(
            f"{text}: {failed[inside].sum()} of {inside.sum()} such trials, against "
            f"{failed[~inside].sum()} of {(~inside).sum()} others"
        )
    return found


def kinds(snapshot: Snapshot) -> list[Kind]:
    """The commonest first."""
    ended = [
        trial for trial in snapshot.trials if trial.status != Status.PENDING and not trial.outdated
    ]
    groups = _grouped([trial for trial in ended if trial.status == Status.FAILED])
    views, ids = [snapshot.problem.view(trial) for trial in ended if groups], [t.id for t in ended]
    explained = (
        _settings(snapshot, views, np.isin(ids, [t.id for t in own])) for own in groups[:_EXPLAINED]
    )
    return [Kind(group, next(explained, [])) for group in groups]
