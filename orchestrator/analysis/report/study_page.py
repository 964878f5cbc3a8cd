"""What a study's report says."""

import json
from functools import partial
from typing import Any

import numpy as np

from orchestrator.analysis import answer, failures, outlook
from orchestrator.analysis.bounds import pressed
from orchestrator.analysis.insight import Insight
from orchestrator.analysis.pick import Pick
from orchestrator.analysis.progress import state_of
from orchestrator.analysis.report import front
from orchestrator.analysis.report.drawing import as_image, drawn
from orchestrator.analysis.report.figures import Figures
from orchestrator.analysis.report.trial_table import trial_table
from orchestrator.storage.continuing import EDIT
from orchestrator.storage.ledger import Ledger
from orchestrator.trial import Trial

_HOVERED = 200  # points of a front that show their settings, at most


class StudyPage:
    def __init__(self, ledger: Ledger) -> None:
        self.ledger, self.figures = ledger, Figures(ledger)

    def _settings(self, trial: Trial) -> dict[str, str]:
        """As text, the most important first."""
        flat = self.ledger.problem.view(trial) | trial.flat
        ordered = {name: flat[name] for name in self.figures.order if name in flat} | flat
        return {name: answer.shown(self.ledger, name, value) for name, value in ordered.items()}

    def _start(self) -> tuple[Trial | None, str]:
        """What a gain is measured from, and what to call it."""
        ledger, defaults = self.ledger, self.ledger.space.defaults
        for trial in ledger.trials() if defaults else ():
            values = ledger.problem.view(trial)
            if all(values.get(name, value) == value for name, value in defaults.items()):
                return trial, "the defaults"
        return next((t for t in ledger.trials() if t.owner != "add"), None), "the first trial"

    def _answer(self) -> dict[str, Any]:
        """About one trial: the confirmed one, else the recommended one, else the best."""
        ledger, figures = self.ledger, self.figures
        if not (best := ledger.best()):
            return {"winner": None, "notes": list(filter(None, [answer.front_outside(ledger)]))}
        pick = None if outlook.is_early(ledger) else Pick.of(ledger, figures.insights)
        current = answer.standing(ledger)
        winner = ledger.trials()[current.trial] if current else pick.trial if pick else best
        winner = best if winner.id == best.id else winner
        (start, start_is), loss, gain = self._start(), ledger.goal.objectives[0].loss, None
        if start and start.value is not None and start.feasible:
            gain = loss(start.value - (pick.expected if pick else best.value or 0.0))
        ranked, defaults = next(iter(figures.ranked.values()), {}), ledger.space.defaults
        doubtful = figures.insight.doubtful() if figures.insight else {}
        was = {name: answer.shown(ledger, name, value) for name, value in defaults.items()}
        rows = [
            (n, text, was.get(n, ""), ranked.get(n)) for n, text in self._settings(winner).items()
        ]
        strays = dict.fromkeys(answer.outside(ledger, trial) for trial in (winner, best))
        notes = *strays, answer.stale_checks(ledger), *pressed(ledger)
        return {
            "winner": winner,
            "best": best,
            "pick": pick,
            "confirmed": current or answer.checked(ledger, "confirm"),
            "best_is_outside": bool(ledger.problem.outside(best)),
            "is_confirmed": current,
            "simplified": answer.checked(ledger, "simplify"),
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
        ledger, progress, trials = self.ledger, self.figures.progress, self.ledger.front()
        names = [*self.figures.worth_showing(), *self.figures.worth_showing_of_model()]
        figures = {name: drawn(partial(self.figures.draw, name)) for name in names}
        images = {name: list(map(as_image, both)) for name, both in figures.items()}
        hovered = trials[:: -(-len(trials) // _HOVERED) or 1]
        return (
            self._answer()
            | self._model()
            | {
                "goal": ledger.goal,
                "state": state_of(ledger),
                "tally": answer.tally(ledger),
                "feasible": answer.count_feasible(ledger),
                "identity": ledger.identity,
                "has_defaults": bool(ledger.space.defaults),
                "early": outlook.is_early(ledger),
                "outlook": outlook.more_trials(progress),
                "regret": progress.rows and progress.rows[-1].get("simple_regret"),
                "front": trials,
                "spots": [front.spots(ledger, own, hovered) for own in figures.get("front", ())],
                "settings": {trial.id: self._settings(trial) for trial in hovered},
                "shown": partial(answer.shown, ledger),
                "limits": answer.limits(ledger),
                "why_none": not trials and answer.why_none(ledger),
                "grown": progress.front,
                "savings": answer.savings(ledger),
                "edits": [
                    json.loads(new) for _, key, _, new in ledger.store.changes() if key == EDIT
                ],
                "images": images,
                "failures": (kinds := failures.kinds(ledger)),
                "table": trial_table(ledger, self.figures.order, kinds),
            }
        )
