"""What users are told about each related study."""

import numpy as np

from orchestrator.optimizers.auto.related.trust import Trust
from orchestrator.optimizers.lessons import Agreement, Lesson

_FEWEST_RESULTS = 5  # for a correlation
_SURE = 2  # standard deviations by which an effect must fall short
_FAINT = 0.25  # an effect is disputed if today it has less than this share of the source's size
_MATTERS = 0.03  # the least importance of a parameter that can be disputed


def agreement(lesson: Lesson, trust: Trust | None) -> Agreement:
    """By the likelier of the lesson's readings among those that `trust` has weighed."""
    readings = trust.readings if trust else []
    places = [place for place, reading in enumerate(readings) if reading in lesson.readings]
    if trust is None or not places:
        return Agreement(
            name=lesson.name, results=0, chance=0.5, correlation=None, reversed=False, disputed=[]
        )
    place = max(places, key=lambda place: trust.chances[place])
    has_enough = len(trust.y) >= _FEWEST_RESULTS
    return Agreement(
        name=lesson.name,
        results=len(trust.data.X),
        chance=float(trust.chances[place]),
        correlation=_correlation(trust.predictions[place], trust.y) if has_enough else None,
        reversed=has_enough and trust.readings[place].reversed,
        disputed=_disputed(trust, place) if has_enough else [],
    )


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Not by rank: a good source crowds the trials near the best, where their order is chance."""
    if not (np.ptp(first) and np.ptp(second)):
        return 0.0
    return float(np.corrcoef(first, second)[0, 1])


def _disputed(trust: Trust, place: int) -> list[str]:
    """The axes whose effects in the source are absent or reversed today, the weightiest first.

    Today's results are regressed on the source's parts. A part that agrees has a slope near 1.
    """
    reading = trust.readings[place]
    parts = trust.parts[place] - trust.parts[place].mean(0)
    A = trust.whitener @ parts / trust.spreads[place]
    y = trust.whitener @ trust.y
    prior = np.full(A.shape[1], 0.5)
    errors = y - A @ prior
    covariance = np.linalg.inv(A.T @ A + 0.2 * np.eye(len(prior)))
    shift = covariance @ A.T @ errors
    slopes = prior + shift
    covariance *= (1 + errors @ (errors - A @ shift)) / (len(y) + 1)

    variances = parts.var(0)
    names = []
    for axis in np.argsort(-reading.importance, kind="stable"):
        if reading.importance[axis] < _MATTERS:
            break
        sizes = np.array([axis in axes for axes in reading.axes]) * variances
        if not sizes.any():
            continue
        shares = sizes / sizes.sum()
        if shares @ slopes + _SURE * np.sqrt(shares @ covariance @ shares) < _FAINT:
            names.append(trust.data.names[axis])
    return names
