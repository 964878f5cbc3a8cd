"""A study's figures, by name."""

from collections.abc import Sequence
from functools import cached_property

from matplotlib.figure import Figure

from orchestrator.analysis.insight import Insight
from orchestrator.analysis.progress import Progress
from orchestrator.analysis.report import front, history, model, parallel
from orchestrator.analysis.report.drawing import styled
from orchestrator.engine.snapshot import Snapshot
from orchestrator.errors import UserError, one_of
from orchestrator.trial import Owner, Status

_OF_HISTORY = "progress", "curves", "partition", "timeline"
_OF_MODEL = "importance", "effects", "contour", "trust"
_AXES = 8  # of parallel coordinates, unless they are named


class Figures:
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot, self.progress = snapshot, Progress(snapshot)

    @cached_property
    def insights(self) -> dict[str, Insight]:
        return Insight.each(self.snapshot)

    @property
    def insight(self) -> Insight | None:
        """Of the first outcome that varies, whose effects are drawn."""
        return next(iter(self.insights.values()), None)

    @cached_property
    def ranked(self) -> dict[str, dict[str, float]]:
        return {name: insight.ranked() for name, insight in self.insights.items()}

    @cached_property
    def order(self) -> list[str]:
        """The axes, the most important first."""
        return list(self.insight.importance() if self.insight else self.snapshot.space.names)

    @cached_property
    def pair(self) -> list[str]:
        """The leading two of a group, or else of all. Fewer if fewer vary."""
        if not (insight := self.insight):
            return []
        varying = list(filter(insight.varies, self.order[:20]))
        within = ([name for name in varying if name in group] for group in insight.partition())
        return min(
            (own for own in within if own[1:]),
            key=lambda own: varying.index(own[0]),
            default=varying,
        )[:2]

    def draw(self, name: str, params: Sequence[str] = ()) -> Figure:
        one_of("figure", name, (*_OF_HISTORY, *_OF_MODEL, "front", "parallel"))
        given, space = [params] if isinstance(params, str) else params or (), self.snapshot.space
        axes = (axis for own in given for axis in space.entries.get(own, [own]))
        names = [one_of("parameter", axis, space.axes) for axis in axes]
        with styled():
            if name in _OF_HISTORY:
                return getattr(history, f"{name}_figure")(self.progress)
            if name == "front":
                if self.snapshot.goal.plain:
                    raise UserError("the figure 'front' needs several objectives, or a limit")
                return front.front_figure(self.snapshot)
            if self.insight is None:
                raise UserError(f"the figure {name!r} needs three results, not all the same")
            return self._of_model(name, self.insight, names)

    def _of_model(self, name: str, insight: Insight, names: list[str]) -> Figure:
        if name == "importance":
            return model.importance_figure(self.ranked)
        if name == "effects":
            return model.effects_figure(insight, names or self.order[:20])
        if name == "parallel":
            leading = list(filter(insight.varies, self.order[:20]))[:_AXES]
            return parallel.parallel_figure(self.snapshot, names or leading)
        if name == "trust":
            return model.trust_figure(insight)
        if (
            len(set(pair := names or self.pair)) != 2
            or pair[2:]
            or not all(map(insight.varies, pair))
        ):
            raise UserError("a contour needs two parameters that exist and vary at the best point")
        return model.contour_figure(insight, pair)

    def worth_showing(self) -> list[str]:
        """Those that would not be blank."""
        trials, partitions = self.progress.trials, self.progress.partitions.values()
        grouped = any(len(group) > 1 for partition in partitions for group in partition)
        divided = any(len(partition) > 1 for partition in partitions)  # or it has no use for groups
        shown = {
            "progress": bool(trials),
            "front": not self.snapshot.goal.plain and any(t.status == Status.DONE for t in trials),
            "curves": bool(self.snapshot.curves.by_trial),
            "partition": grouped and divided,
            "timeline": any(trial.owner != Owner.ADD for trial in trials),
        }
        return list(filter(shown.get, shown))

    def worth_showing_of_model(self) -> list[str]:
        if not self.insight:
            return []
        ranking, surface = any(self.ranked.values()), len(self.pair) == 2
        return [*["importance"] * ranking, "effects", *["contour"] * surface, "parallel", "trust"]
