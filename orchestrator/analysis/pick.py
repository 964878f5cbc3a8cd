"""What the model says of the settings that could win, when the best result may be lucky."""

from dataclasses import dataclass, field

import numpy as np

from orchestrator.analysis.noise import is_noisy
from orchestrator.engine.ranking import Ranking
from orchestrator.engine.snapshot import Snapshot

_PROBABLY = 0.9  # the chance that a rerun of a picked trial meets the limits


@dataclass(frozen=True, kw_only=True)
class Pick:
    """With no trial and none in doubt, the model sees no noise."""

    moment: str  # of the study, for which it holds
    trial: int | None = None  # the model's best, of those that probably meet the limits
    expected: float | None = None  # of its rerun
    chance: float | None = None  # that its rerun meets the limits, if there are any
    doubtful: list[int] = field(default_factory=list)  # they may have met the limits by luck


_latest: dict[str, Pick] = {}  # the one that was made last, by its moment


def model_pick(snapshot: Snapshot) -> Pick | None:
    """None without noise. The model is slow to load, so a run leaves its last pick in the study."""
    if (snapshot.goal.several and not snapshot.goal.limits) or not is_noisy(snapshot):
        return None
    return pick_if_noisy(snapshot)


def pick_if_noisy(snapshot: Snapshot) -> Pick:
    """What the model would pick, whether or not the results are known to be noisy."""
    moment, stored = snapshot.moment, snapshot.metadata.pick
    if stored and stored["moment"] == moment:
        return Pick(**stored)
    pick = _latest.get(moment) or _by_model(snapshot, snapshot.ranking, moment)
    _latest.clear()
    _latest[moment] = pick
    return pick


def _by_model(snapshot: Snapshot, ranking: Ranking, moment: str) -> Pick:
    from orchestrator.analysis.insight import Insight

    insights = Insight.each(snapshot)
    lead = insights.get(snapshot.goal.objectives[0].name)
    if not lead or not any(insight.surrogate.is_noisy for insight in insights.values()):
        return Pick(moment=moment)
    rows = lead.surrogate.data.trials
    fitted = lead.model.fitted
    usable = np.array([ranking.can_win(row) for row in rows.tolist()])
    if not usable.any():
        return Pick(moment=moment)
    points = lead.surrogate.data.X
    chances = np.prod([insight.chances(points) for insight in insights.values()], 0)
    safe = usable & (chances >= min(chances[usable].max(), _PROBABLY))
    if snapshot.goal.several:
        return Pick(moment=moment, doubtful=rows[usable & ~safe].tolist())
    top = np.where(safe, fitted, np.inf).argmin()
    return Pick(
        moment=moment,
        trial=int(rows[top]),
        expected=float(lead.values(fitted)[top]),
        chance=float(chances[top]) if snapshot.goal.limits else None,
    )
