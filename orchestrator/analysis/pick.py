"""What the model says of the settings that could win, when the best result may be lucky."""

from dataclasses import asdict, dataclass, field
from weakref import WeakKeyDictionary

import numpy as np

from orchestrator.analysis.noise import is_noisy
from orchestrator.optimizers.ranking import Ranking
from orchestrator.storage.ledger import Ledger

_PROBABLY = 0.9  # the chance that a rerun of a picked trial meets the limits


@dataclass(frozen=True, kw_only=True)
class Pick:
    """With no trial and none in doubt, the model sees no noise."""

    moment: str  # of the study, for which it holds
    trial: int | None = None  # the model's best, of those that probably meet the limits
    expected: float | None = None  # of its rerun
    chance: float | None = None  # that its rerun meets the limits, if there are any
    doubtful: list[int] = field(default_factory=list)  # they may have met the limits by luck


_latest: WeakKeyDictionary[Ledger, Pick] = WeakKeyDictionary()


def model_pick(ledger: Ledger) -> Pick | None:
    """None without noise. The model is slow to load, so a run leaves its last pick in the study."""
    if (ledger.goal.several and not ledger.goal.limits) or not is_noisy(ledger):
        return None
    return pick_if_noisy(ledger)


def pick_if_noisy(ledger: Ledger) -> Pick:
    """What the model would pick, whether or not the results are known to be noisy."""
    moment, stored = ledger.moment(), ledger.store.metadata.pick
    if stored and stored["moment"] == moment:
        return Pick(**stored)
    if ledger not in _latest or _latest[ledger].moment != moment:
        _latest[ledger] = _by_model(ledger, ledger.ranking(), moment)
    return _latest[ledger]


def store_pick(ledger: Ledger) -> None:
    pick = model_pick(ledger)
    if pick and asdict(pick) != ledger.store.metadata.pick:
        ledger.store.update(pick=asdict(pick))


def _by_model(ledger: Ledger, ranking: Ranking, moment: str) -> Pick:
    from orchestrator.analysis.insight import Insight

    insights = Insight.each(ledger)
    lead = insights.get(ledger.goal.objectives[0].name)
    if not lead or not any(insight.surrogate.is_noisy() for insight in insights.values()):
        return Pick(moment=moment)
    rows, fitted = lead.surrogate.rows, lead.model.fitted
    usable = np.array([ranking.can_win(row) for row in rows.tolist()])
    if not usable.any():
        return Pick(moment=moment)
    chances = np.prod([insight.chances(lead.surrogate.X) for insight in insights.values()], 0)
    safe = usable & (chances >= min(chances[usable].max(), _PROBABLY))
    if ledger.goal.several:
        return Pick(moment=moment, doubtful=rows[usable & ~safe].tolist())
    top = np.where(safe, fitted, np.inf).argmin()
    return Pick(
        moment=moment,
        trial=int(rows[top]),
        expected=float(lead.values(fitted)[top]),
        chance=float(chances[top]) if ledger.goal.limits else None,
    )
