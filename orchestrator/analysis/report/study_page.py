"""What a study's report says."""

import json
from functools import partial
from typing import Any

import numpy as np

from orchestrator.analysis import failures, outlook, wording
from orchestrator.analysis.answer import Answer
from orchestrator.analysis.bounds import pressed
from orchestrator.analysis.checked import checked, stale_checks, standing
from orchestrator.analysis.insight import Insight
from orchestrator.analysis.progress import state_of
from orchestrator.analysis.report import front
from orchestrator.analysis.report.drawing import as_image, drawn
from orchestrator.analysis.report.figures import Figures
from orchestrator.analysis.report.trial_table import trial_table
from orchestrator.storage.ledger import Ledger
from orchestrator.storage.store import EDIT
from orchestrator.trial import Trial

_HOVERED = 200  # points of a front that show their settings, at most


class StudyPage:
    def __init__(self, ledger: Ledger) -> None:
        self.ledger, self.figures = ledger, Figures(ledger)

    def _settings(self, trial: Trial) -> dict[str, str]:
        """As text, the most important first."""
        flat = self.ledger.problem.view(trial) | trial.flat
        ordered = {name: flat[name] for name in self.figures.order if name in flat} | flat
        return {name: wording.shown(self.ledger, name, value) for name, value in ordered.items()}

    def _start(self) -> tuple[Trial | None, str]:
        """What a gain is measured from, and what to call it."""
        ledger, defaults = self.ledger, self.ledger.space.defaults
        counted = [trial for trial in ledger.trials() if not trial.outdated]
        for trial in counted if defaults else ():
            values = ledger.problem.view(trial)
            if all(values.get(name, value) == value for name, value in defaults.items()):
                return trial, "the defaults"
        return next((trial for trial in counted if trial.owner != "add"), None), "the first trial"

    def _answer(self, answer: Answer) -> dict[str, Any]:
        ledger, winner = self.ledger, answer.trial
        if ledger.goal.several or not winner or winner.value is None:
            return {"winner": None, "notes": answer.notes}
        (start, start_is), gain = self._start(), None
        if start and start.value is not None and start.feasible:
            expected = winner.value if answer.expected is None else answer.expected
            gain = ledger.goal.objectives[0].loss(start.value - expected)
        ranked, defaults = next(iter(self.figures.ranked.values()), {}), ledger.space.defaults
        doubtful = self.figures.insight.doubtful() if self.figures.insight else {}
        was = {name: wording.shown(ledger, name, value) for name, value in defaults.items()}
        rows = [
            (n, text, was.get(n, ""), ranked.get(n)) for n, text in self._settings(winner).items()
        ]
        notes = *answer.notes, stale_checks(ledger), *pressed(ledger)
        return {
            "winner": winner,
            "standing": standing(ledger),
            "last_check": checked(ledger, "confirm"),
            "simplified": checked(ledger, "simplify"),
            "regret": wording.regret_of(ledger, winner),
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
            "no_groups": outlook.no_groups(self.ledger),
            "share": insight.additive_share(),
            "trust": self._trust(insight),
            "pair": self.figures.pair,
        }

    def contents(self) -> dict[str, Any]:
        """The variables of study.html."""
        ledger, progress, answer = self.ledger, self.figures.progress, Answer.of(self.ledger)
        trials = answer.trials
        names = [*self.figures.worth_showing(), *self.figures.worth_showing_of_model()]
        figures = {name: drawn(partial(self.figures.draw, name)) for name in names}
        images = {name: list(map(as_image, both)) for name, both in figures.items()}
        hovered = trials[:: -(-len(trials) // _HOVERED) or 1]
        return (
            self._answer(answer)
            | self._model()
            | {
                "goal": ledger.goal,
                "state": state_of(ledger),
                "tally": wording.tally(ledger),
                "feasible": wording.count_feasible(ledger),
                "identity": ledger.identity,
                "has_defaults": bool(ledger.space.defaults),
                "early": outlook.is_early(ledger),
                "outlook": outlook.more_trials(progress),
                "front": trials,
                "spots": [front.spots(ledger, own, hovered) for own in figures.get("front", ())],
                "settings": {trial.id: self._settings(trial) for trial in hovered},
                "shown": partial(wording.shown, ledger),
                "limits": wording.limits(ledger),
                "answer": answer,
                "grown": progress.front,
                "savings": wording.savings(ledger),
                "edits": [
                    json.loads(new) for _, key, _, new in ledger.store.changes() if key == EDIT
                ],
                "images": images,
                "failures": (kinds := failures.kinds(ledger)),
                "table": trial_table(ledger, self.figures.order, kinds),
            }
        )
