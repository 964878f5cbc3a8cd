"""Settings that have several results."""

from collections.abc import Iterator, Sequence

from orchestrator.optimizers.history import LATEST, History
from orchestrator.trial import Status, Trial


def _repeated_results(history: History) -> Iterator[list[Trial]]:
    """The results that count, for each setting that has several trials."""
    for key in history.repeated:
        trials = history.at(key)
        yield [trial for trial in trials if trial.status == Status.DONE and not trial.outdated]


def pools(history: History) -> Iterator[list[int]]:
    """The trials whose results are averaged. An import gives way to what was measured here."""
    for results in _repeated_results(history):
        searched = [trial for trial in results if not trial.check]
        pool = [trial for trial in searched if not trial.imported] or searched
        if len(pool) > 1:
            yield [trial.id for trial in pool]


def repeats_differ(history: History) -> bool | None:
    """Whether a setting has given different results here. None if none has given two."""
    goal = history.problem.goal.measured
    samples: list[Sequence[object]] = []
    for results in _repeated_results(history):
        samples.append([goal.losses(trial) for trial in results if not trial.imported])
    for trial in history.trials[-LATEST:]:
        if not trial.outdated:
            samples.append([[each.get(name) for name in goal.outcomes] for each in trial.repeats])
    samples = [sample for sample in samples if len(sample) > 1]
    if not samples:
        return None
    return any(result != sample[0] for sample in samples for result in sample)
