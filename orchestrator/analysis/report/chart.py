"""What a kind of figure must provide, and what it is drawn from."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

from matplotlib.figure import Figure

from orchestrator.analysis.answer import Answer
from orchestrator.analysis.insight import Insight
from orchestrator.analysis.progress import Progress
from orchestrator.analysis.workloads.findings import WorkloadFindings
from orchestrator.engine.snapshot import Snapshot

_LEADING = 20  # the most important axes, among which figures choose theirs


class Subject:
    """A study, with what its figures share. Each part is computed when it is first needed."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot

    @cached_property
    def progress(self) -> Progress:
        return Progress(self.snapshot)

    @cached_property
    def answer(self) -> Answer:
        return Answer.of(self.snapshot)

    @cached_property
    def workloads(self) -> WorkloadFindings:
        return WorkloadFindings(self.snapshot, self.answer)

    @cached_property
    def insights(self) -> dict[str, Insight]:
        """What a model says of each outcome that varies. With too few results it is empty."""
        return Insight.each(self.snapshot)

    @property
    def has_model(self) -> bool:
        return bool(self.insights)

    @property
    def insight(self) -> Insight:
        """That of the first outcome, whose effects are drawn. It needs `has_model`."""
        return next(iter(self.insights.values()))

    @cached_property
    def ranked(self) -> dict[str, dict[str, float]]:
        """For each outcome, the importances that can be told from noise."""
        return {outcome: insight.ranked() for outcome, insight in self.insights.items()}

    @cached_property
    def order(self) -> list[str]:
        """All the axes, the most important first."""
        return list(self.insight.importance() if self.has_model else self.snapshot.space.names)

    @cached_property
    def leading(self) -> list[str]:
        """The most important axes that exist and vary at the best point. It needs `has_model`."""
        return [axis for axis in self.order[:_LEADING] if self.insight.varies(axis)]


class Section(StrEnum):
    """Where a figure stands in a study's report."""

    ANSWER = "answer"
    WORKLOADS = "workloads"
    SEARCH = "search"
    MODEL = "model"
    GROUPS = "groups"
    TRUST = "trust"


@dataclass(frozen=True)
class Caption:
    heading: str
    note: str


@dataclass(frozen=True, kw_only=True)
class Chart:
    """A kind of figure."""

    name: str  # for `Study.figure`, and its id in the report
    section: Section
    draw: Callable[[Subject, list[str]], Figure]  # also gets the axes that the user named, if any
    caption: Callable[[Subject], Caption]
    is_worth_showing: Callable[[Subject], bool] = lambda subject: True  # or it would be blank
    needs_model: bool = False  # if so, none of its functions is called without one
