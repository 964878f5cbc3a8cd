"""What a study's report says."""

from functools import partial
from typing import Any

import numpy as np

from orchestrator.analysis import failures, outlook, wording
from orchestrator.analysis.answer import Answer
from orchestrator.analysis.bounds import pressed
from orchestrator.analysis.checked import checked, stale_checks, standing
from orchestrator.analysis.insight import Insight
from orchestrator.analysis.regret import regret_of
from orchestrator.analysis.report import front
from orchestrator.analysis.report.drawing import as_image, drawn
from orchestrator.analysis.report.figures import Figures
from orchestrator.analysis.report.trial_table import trial_table
from orchestrator.analysis.selections import count_feasible
from orchestrator.analysis.state import state_of
from orchestrator.engine.checks.check import Kind
from orchestrator.engine.snapshot import Snapshot
from orchestrator.trial import Owner, Trial

_HOVERED = 200  # points of a front that show their settings, at most


class StudyPage:
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot, self.figures = snapshot, Figures(snapshot)

    def _settings(self, trial: Trial) -> dict[str, str]:
        """As text, the most important first."""
        flat = self.snapshot.problem.view(trial) | trial.flat
        ordered = {name: flat[name] for name in self.figures.order if name in flat} | flat
        return {name: wording.shown(self.snapshot, name, value) for name, value in ordered.items()}

    def _start(self) -> tuple[Trial | None, str]:
        """What a gain is measured from, and what to call it."""
        snapshot, defaults = self.snapshot, self.snapshot.space.defaults
        counted = [trial for trial in snapshot.trials if not trial.outdated]
        for trial in counted if defaults else ():
            values = snapshot.problem.view(trial)
            if all(values.get(name, value) == value for name, value in defaults.items()):
                return trial, "the defaults"
        return next(
            (trial for trial in counted if trial.owner != Owner.ADD), None
        ), "the first trial"

    def _answer(self, answer: Answer) -> dict[str, Any]:
        snapshot, winner = self.snapshot, answer.trial
        if snapshot.goal.several or not winner or winner.value is None:
            return {"winner": None, "notes": answer.notes}
        (start, start_is), gain = self._start(), None
        if start and start.value is not None and start.feasible:
            expected = winner.value if answer.expected is None else answer.expected
            gain = snapshot.goal.objectives[0].loss(start.value - expected)
        ranked, defaults = next(iter(self.figures.ranked.values()), {}), snapshot.space.defaults
        doubtful = self.figures.insight.doubtful() if self.figures.insight else {}
        was = {name: wording.shown(snapshot, name, value) for name, value in defaults.items()}
        rows = [
            (n, text, was.get(n, ""), ranked.get(n)) for n, text in self._settings(winner).items()
        ]
        notes = *answer.notes, stale_checks(snapshot), *pressed(snapshot)
        return {
            "winner": winner,
            "standing": standing(snapshot),
            "last_check": checked(snapshot, Kind.CONFIRM),
            "simplified": checked(snapshot, Kind.SIMPLIFY),
            "regret": regret_of(snapshot, winner),
            "start": start,
            "start_is": start_is,
            "gain": gain,
            "doubtful": doubtful,
            "changed": [row for row in rows if row[1] != row[2]],
            "unchanged": [row for row in rows if row[1] == row[2]],
            "notes": list(filter(None, notes)),
        }

    def _trust(self, insight: Insight) -> dict[str, float]:
        observed, predicted, errors = insight.leave_one_out()
        first, second = np.random.default_rng(0).integers(len(observed), size=(2, 20_000))
        truth, guess = (np.sign(v[first] / 2 - v[second] / 2) for v in (observed, predicted))
        ordered = (1 + np.mean((truth * guess)[truth != 0])) / 2
        return {"ordered": float(ordered), "covered": float(np.mean(np.abs(errors) < 2))}

    def _model(self) -> dict[str, Any]:
        if not (insight := self.figures.insight):
            return {"modelled": None}
        importance = insight.importance()
        groups = [
            (own, sum(map(importance.__getitem__, own))) for own in insight.partition() if own[1:]
        ]
        return {
            "modelled": insight.outcome.name,
            "groups": sorted(groups, key=lambda pair: -pair[1]),
            "no_groups": outlook.no_groups(self.snapshot),
            "share": insight.additive_share(),
            "trust": self._trust(insight),
            "pair": self.figures.pair,
        }

    def contents(self) -> dict[str, Any]:
        """The variables of study.html."""
        snapshot, progress, answer = self.snapshot, self.figures.progress, Answer.of(self.snapshot)
        trials = answer.trials
        names = [*self.figures.worth_showing(), *self.figures.worth_showing_of_model()]
        figures = {name: drawn(partial(self.figures.draw, name)) for name in names}
        images = {name: list(map(as_image, both)) for name, both in figures.items()}
        hovered = trials[:: -(-len(trials) // _HOVERED) or 1]
        return (
            self._answer(answer)
            | self._model()
            | {
                "goal": snapshot.goal,
                "state": state_of(snapshot),
                "tally": wording.tally(snapshot),
                "feasible": count_feasible(snapshot),
                "identity": snapshot.identity,
                "has_defaults": bool(snapshot.space.defaults),
                "early": outlook.is_early(snapshot),
                "outlook": outlook.more_trials(progress),
                "front": trials,
                "spots": [front.spots(snapshot, own, hovered) for own in figures.get("front", ())],
                "settings": {trial.id: self._settings(trial) for trial in hovered},
                "shown": partial(wording.shown, snapshot),
                "limits": wording.limits(snapshot),
                "answer": answer,
                "grown": progress.front,
                "savings": wording.savings(snapshot),
                "edits": [change.sentence for change in snapshot.changes if change.sentence],
                "images": images,
                "failures": (kinds := failures.kinds(snapshot)),
                "table": trial_table(snapshot, self.figures.order, kinds),
            }
        )
