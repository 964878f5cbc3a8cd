"""Sorts the failures by their reasons, and finds the settings that go with each."""

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import chdtrc, xlogy

from orchestrator.analysis.wording import shown
from orchestrator.engine.snapshot import Snapshot
from orchestrator.inputs.values import is_finite
from orchestrator.space.parameters import Choice
from orchestrator.space.space import Params
from orchestrator.trial import Status, Trial

# A code, as in `HTTP 503` or `signal 9`, tells reasons apart. Other numbers do not.
_CODE = (
    r"\b(?:HTTP\S*|status|code|errno|error|signal|exit)\W{0,3}\d+|\b[45]\d\d\b(?![.,]\d| ?m?s\b)"
)
_NUMBER = re.compile(rf"(?P<code>{_CODE})|\d[\w.+-]*", re.IGNORECASE)
_FEW = 3  # reasons that differ only in their numbers stay apart, if there are no more
_FALSE_ALARM = 0.01  # over all the splits that are tried
_CUTS = 12  # at which a range is split
_MAX_SETTINGS = 3  # that are given for one kind of failure
_EXPLAINED = 5  # the commonest kinds, which get any


@dataclass(frozen=True)
class FailureKind:
    trials: list[Trial]
    settings: list[str]  # that go with it


@dataclass(frozen=True, eq=False)
class _Split:
    """A condition on one parameter."""

    text: str  # like `n ≥ 2`
    inside: np.ndarray  # for each trial, whether it meets the condition


def kinds(snapshot: Snapshot) -> list[FailureKind]:
    """Lists the kinds of failure under today's objective, the commonest first."""
    ended = [
        trial for trial in snapshot.trials if trial.status != Status.PENDING and not trial.outdated
    ]
    groups = _grouped([trial for trial in ended if trial.status == Status.FAILED])
    if not groups:
        return []
    views = [snapshot.problem.view(trial) for trial in ended]
    ids = [trial.id for trial in ended]
    found = []
    for group in groups[:_EXPLAINED]:
        failed = np.isin(ids, [trial.id for trial in group])
        found.append(FailureKind(group, _settings(snapshot, views, failed)))
    return found + [FailureKind(group, []) for group in groups[_EXPLAINED:]]


def _grouped(failed: list[Trial]) -> list[list[Trial]]:
    """Puts together the trials whose errors begin alike, apart from their numbers."""
    by_pattern: dict[str, dict[str, list[Trial]]] = defaultdict(lambda: defaultdict(list))
    for trial in failed:
        first_line = (trial.error or "").partition("\n")[0]
        pattern = _NUMBER.sub(lambda match: match["code"] or "#", first_line)
        by_pattern[pattern][first_line].append(trial)

    groups: list[list[Trial]] = []
    for by_line in by_pattern.values():
        variants = list(by_line.values())
        if len(variants) <= _FEW and min(map(len, variants)) > 1:
            groups += variants
        else:
            groups.append([trial for variant in variants for trial in variant])
    return sorted(groups, key=len, reverse=True)


def _settings(snapshot: Snapshot, views: list[Params], failed: np.ndarray) -> list[str]:
    """Describes the splits that best tell these failures from the other trials.

    Each split divides the trials into finer strata. The next is judged within those, so that it
    must add to what has been found.
    """
    splits = []
    for axis in snapshot.space.names:
        splits += _splits(snapshot, axis, views, failed)
    tried = len(splits)

    found: list[str] = []
    stratum_of = np.zeros(len(failed), dtype=int)
    while splits and len(found) < _MAX_SETTINGS:
        strata = [stratum_of == stratum for stratum in np.unique(stratum_of[failed])]
        scores = [_evidence(split, failed, strata) for split in splits]
        p_value = chdtrc(len(strata), max(scores))
        if p_value * tried > 2 * _FALSE_ALARM:  # twice, since the test is one-sided
            break
        best = splits.pop(int(np.argmax(scores)))
        stratum_of = 2 * stratum_of + best.inside
        found.append(_described(best, failed))
    return found


def _splits(snapshot: Snapshot, axis: str, views: list[Params], failed: np.ndarray) -> list[_Split]:
    if isinstance(snapshot.space.axes[axis], Choice):
        return _option_splits(snapshot, axis, views, failed)
    return _range_splits(snapshot, axis, [view.get(axis) for view in views], failed)


def _option_splits(
    snapshot: Snapshot, axis: str, views: list[Params], failed: np.ndarray
) -> list[_Split]:
    texts = np.array([shown(snapshot, axis, view[axis]) if axis in view else "" for view in views])
    suspects = sorted(set(texts[failed]) - {""})
    return [_Split(f"{axis} = {text}", texts == text) for text in suspects]


def _range_splits(
    snapshot: Snapshot, axis: str, values: list[Any], failed: np.ndarray
) -> list[_Split]:
    numbers = np.array([value if is_finite(value) else np.nan for value in values], dtype=float)
    if np.isnan(numbers[failed]).all():
        return []
    quantiles = np.nanquantile(numbers[failed], np.linspace(0, 1, _CUTS), method="nearest")
    cuts = {shown(snapshot, axis, cut): cut for cut in np.unique(quantiles).tolist()}
    splits = []
    for text, cut in cuts.items():
        splits.append(_Split(f"{axis} ≥ {text}", numbers >= cut))
        splits.append(_Split(f"{axis} ≤ {text}", numbers <= cut))
    return splits


def _evidence(split: _Split, failed: np.ndarray, strata: list[np.ndarray]) -> float:
    return sum(_g_statistic(split.inside[stratum], failed[stratum]) for stratum in strata)


def _g_statistic(inside: np.ndarray, failed: np.ndarray) -> float:
    """Tests the 2×2 table for independence. It is 0 unless failures are commoner inside."""
    outside = ~inside
    if not inside.any() or not outside.any() or failed[inside].mean() <= failed[outside].mean():
        return 0.0
    observed = np.array(
        [
            [(inside & failed).sum(), (inside & ~failed).sum()],
            [(outside & failed).sum(), (outside & ~failed).sum()],
        ]
    )
    margins = np.outer(observed.sum(axis=1), observed.sum(axis=0))
    over_expected = observed * observed.sum() / margins
    return float(2 * xlogy(observed, over_expected).sum())


def _described(split: _Split, failed: np.ndarray) -> str:
    inside = failed[split.inside]
    outside = failed[~split.inside]
    return (
        f"{split.text}: {inside.sum()} of {len(inside)} such trials, against "
        f"{outside.sum()} of {len(outside)} others"
    )
