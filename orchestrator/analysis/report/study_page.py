"""What a study's report says."""

import json
import re
from collections import defaultdict
from functools import cached_property
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from orchestrator.analysis.answer import checked, limits, outside, savings, why_none
from orchestrator.analysis.bounds import pressed
from orchestrator.analysis.insight import Insight, Pick
from orchestrator.analysis.progress import Progress, state_of
from orchestrator.analysis.report import front, history, model
from orchestrator.analysis.report.drawing import as_image, styled
from orchestrator.errors import UserError, one_of
from orchestrator.storage.continuing import EDIT
from orchestrator.storage.ledger import Ledger
from orchestrator.trial import Trial

_OF_HISTORY, _OF_MODEL = (
    ("progress", "curves", "partition", "timeline"),
    ("importance", "effects", "trust"),
)
_HOVERED = 200  # points of a front that show their settings, at most


class StudyPage:
    def __init__(self, ledger: Ledger) -> None:
        self.ledger, self.progress = ledger, Progress(ledger).update()

    @cached_property
    def insights(self) -> dict[str, Insight]:
        return Insight.each(self.ledger)

    @property
    def insight(self) -> Insight | None:
        """Of the first outcome that varies, whose effects are drawn."""
        return next(iter(self.insights.values()), None)

    @cached_property
    def importances(self) -> dict[str, dict[str, float]]:
        return {name: insight.importance() for name, insight in self.insights.items()}

    @property
    def importance(self) -> dict[str, float]:
        return next(iter(self.importances.values()), {})

    def figure(self, name: str) -> Figure:
        with styled():
            if one_of("figure", name, (*_OF_HISTORY, *_OF_MODEL, "front")) in _OF_HISTORY:
                return getattr(history, f"{name}_figure")(self.progress)
            if name == "front":
                if self.ledger.goal.plain:
                    raise UserError("the figure 'front' needs several objectives, or a limit")
                return front.front_figure(self.ledger)
            if self.insight is None:
                raise UserError(f"the figure {name!r} needs three results, not all the same")
            if name == "importance":
                return model.importance_figure(self.importances)
            if name == "effects":
                return model.effects_figure(self.insight, self.importance)
            return model.trust_figure(self.insight)

    def _settings(self, trial: Trial) -> dict[str, Any]:
        """The most important first."""
        flat = self.ledger.problem.view(trial) | trial.flat
        return {name: flat[name] for name in self.importance if name in flat} | flat

    def _front(self, figure: Figure | None) -> dict[str, Any]:
        ledger, trials = self.ledger, self.ledger.front()
        shown = trials[:: -(-len(trials) // _HOVERED) or 1]
        return {
            "front": trials,
            "spots": front.spots(ledger, figure, shown) if figure else [],
            "settings": {trial.id: self._settings(trial) for trial in shown},
            "limits": limits(ledger),
            "why_none": not trials and why_none(ledger),
            "grown": self.progress.front,
        }

    def _answer(self) -> dict[str, Any]:
        space, best = self.ledger.space, self.ledger.best()
        if best is None:
            return {"best": None}
        flat = self._settings(best)
        rows = [(n, flat[n], space.defaults.get(n, ""), self.importance.get(n)) for n in flat]
        start = next((t for t in self.ledger.trials() if t.owner != "add"), None)
        for trial in self.ledger.trials() if space.defaults else ():
            values = self.ledger.problem.view(trial)
            if all(values.get(name, value) == value for name, value in space.defaults.items()):
                return {"best": best, "params": rows, "start": trial, "start_is": "the defaults"}
        return {"best": best, "params": rows, "start": start, "start_is": "the first trial"}

    def _failures(self) -> list[tuple[str, list[int]]]:
        """Reasons that differ only in their numbers count as one, but for an exit status."""
        kinds = defaultdict(list)
        for trial in (trial for trial in self.progress.trials if trial.error):
            first = (trial.error or "").partition("\n")[0]
            kinds[re.sub(r"(?<!status )\b\d[\d.e+-]*", "", first)].append(trial)
        ranked = sorted(kinds.values(), key=len, reverse=True)
        return [(trials[0].error or "", [trial.id for trial in trials]) for trials in ranked]

    def _trust(self, insight: Insight) -> dict[str, float]:
        observed, predicted, errors = insight.leave_one_out()
        first, second = np.random.default_rng(0).integers(len(observed), size=(2, 20_000))
        truth, guess = (np.sign(v[first] / 2 - v[second] / 2) for v in (observed, predicted))
        ordered = (1 + np.mean((truth * guess)[truth != 0])) / 2
        return {"ordered": float(ordered), "covered": float(np.mean(np.abs(errors) < 2))}

    def _worth_showing(self) -> list[str]:
        """The figures that would not be blank."""
        trials, partitions = self.progress.trials, self.progress.partitions.values()
        grouped = any(len(group) > 1 for partition in partitions for group in partition)
        divided = any(len(partition) > 1 for partition in partitions)  # or it has no use for groups
        shown = {
            "progress": bool(trials),
            "front": not self.ledger.goal.plain and any(t.status == "done" for t in trials),
            "curves": bool(self.ledger.curves().by_trial),
            "partition": grouped and divided,
            "timeline": any(trial.owner != "add" for trial in trials),
        }
        return [*filter(shown.get, shown), *(_OF_MODEL if self.insight else ())]

    def contents(self) -> dict[str, Any]:
        """The variables of study.html."""
        ledger, insight, best = self.ledger, self.insight, self.ledger.best()
        with styled():
            figures = {name: self.figure(name) for name in self._worth_showing()}
            images = {name: as_image(figure) for name, figure in figures.items()}
        groups = [
            (group, sum(self.importance.get(name, 0) for name in group))
            for group in (insight.partition() if insight else [])
        ]
        return (
            self._answer()
            | self._front(figures.get("front"))
            | {
                "goal": ledger.goal,
                "modelled": insight and insight.outcome.name,
                "notes": [*filter(None, [best and outside(ledger, best)]), *pressed(ledger)],
                "edits": [
                    json.loads(new) for _, key, _, new in ledger.store.changes() if key == EDIT
                ],
                "confirmed": checked(ledger, "confirm"),
                "simplified": checked(ledger, "simplify"),
                "savings": savings(ledger),
                "state": state_of(ledger),
                "trials": ledger.trials(),
                "identity": ledger.identity.spec(),
                "has_defaults": bool(ledger.space.defaults),
                "regret": self.progress.rows and self.progress.rows[-1].get("simple_regret"),
                "pick": Pick.of(ledger, self.insights),
                "images": images,
                "groups": sorted(groups, key=lambda pair: -pair[1]),
                "share": insight.additive_share() if insight else None,
                "trust": self._trust(insight) if insight else None,
                "failures": self._failures(),
            }
        )
