"""Applies the rule of early stopping to a running trial."""

from orchestrator.optimizers.history import History
from orchestrator.stopping.rule import EarlyStopping
from orchestrator.storage.store import Store
from orchestrator.trial import Chooser, Trial


def set_stopping(store: Store, rule: EarlyStopping | None) -> None:
    if rule != EarlyStopping.of(store.metadata.early_stopping):
        store.update(early_stopping=rule and vars(rule))


def should_stop(history: History, trial: Trial, rule: EarlyStopping) -> bool:
    curves = history.curves
    curve = curves.of(trial.id)
    if rule.has_diverged(curve):
        return True
    is_rerun = trial.chosen_by in (Chooser.CHECK, Chooser.RECHECK)
    if not rule.is_due(curve) or is_rerun or history.problem.is_baseline(trial):
        return False
    forecast = curves.forecast(history.counted(), history.scores())
    if not (forecast and curves.has_rival):
        return False
    if not rule.is_hopeless(curves.levels(trial), curves.steps, forecast):
        return False
    steps, values = curve.finite()
    return not rule.is_starting_slowly(steps, curves.objective.loss(values), forecast.lead[-1])
