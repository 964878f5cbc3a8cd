"""Applies the rule of early stopping to a running trial."""

from orchestrator.optimizers.history import History
from orchestrator.stopping.rule import EarlyStopping
from orchestrator.stopping.worth import is_worth_finishing
from orchestrator.storage.store import Store
from orchestrator.trial import Chooser, Trial


def set_stopping(store: Store, rule: EarlyStopping | None) -> None:
    if rule != EarlyStopping.of(store.metadata.early_stopping):
        store.update(early_stopping=rule and vars(rule))


def should_stop(history: History, trial: Trial, rule: EarlyStopping) -> bool:
    curves = history.curves
    track, settings = curves.of(trial.id), curves.settings
    if any(rule.has_diverged(curve, settings) for curve in track.curves.values()):
        return True
    is_rerun = trial.chosen_by in (Chooser.CHECK, Chooser.RECHECK)
    if not rule.is_due(track.furthest, settings) or is_rerun or history.problem.is_baseline(trial):
        return False
    prospects = curves.prospects(history.counted(), history.scores())
    if not (prospects and curves.has_rival):
        return False
    ends = list(filter(None, prospects.ends(trial.id, track, history.encoded)))
    if len(ends) < len(history.problem.goal.objectives):
        return False
    if is_worth_finishing(prospects.chance(ends), prospects.share_left(track)):
        return False
    return not _is_starting_slowly(history, trial, rule, prospects.to_beat(ends))


def _is_starting_slowly(
    history: History, trial: Trial, rule: EarlyStopping, to_beat: list[float]
) -> bool:
    """In any objective."""
    curves = history.curves
    for objective, level in zip(history.problem.goal.objectives, to_beat, strict=True):
        steps, values = curves.of(trial.id).of(objective.name).finite()
        if len(steps) and rule.is_starting_slowly(
            steps, objective.loss(values), level, curves.settings
        ):
            return True
    return False
