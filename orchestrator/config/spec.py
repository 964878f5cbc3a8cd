"""The one description of a study, which Python, study.yaml and the sweeper all produce."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, PlainSerializer, PlainValidator, model_validator

from orchestrator.config.fields import Name, Positive, Sources
from orchestrator.config.run import RunSpec
from orchestrator.config.section import Section
from orchestrator.engine.versioning import label_of
from orchestrator.errors import UserError
from orchestrator.problem.workloads import Workloads
from orchestrator.stopping.rule import EarlyStopping, stopping_for
from orchestrator.storage.metadata import Identity


def _as_identity(given: Any) -> Identity:
    return given if isinstance(given, Identity) else Identity.from_spec(given)


_Identity = Annotated[
    Identity, PlainValidator(_as_identity), PlainSerializer(Identity.spec_with_beliefs)
]
_Stopping = Annotated[EarlyStopping | None, BeforeValidator(EarlyStopping.of)]


class AppSpec(Section):
    """What a study keeps of the Hydra app that the sweeper tunes. `Metadata` explains each."""

    name: Name
    fixed: list[str]
    written: dict[str, Any]


class StudySpec(Section):
    """A study, as plain data that can be written as JSON. `launch.opening.open_study` opens it.

    A folder holds a study of one `identity`. Everything else may differ each time it is opened.
    The objective, the callbacks and the optimiser itself are live objects, and are passed beside
    the spec.
    """

    identity: _Identity

    version: Annotated[str | None, BeforeValidator(label_of)] = None  # None keeps the stored one
    early_stopping: _Stopping = None
    keeps_stopping: bool = False  # whether a stored study's rule stays, in place of that one
    cost: str | None = None  # a metric. In Python, None keeps the stored one
    cost_budget: Positive | None = None  # likewise. A `run` has its own
    optimum: float | None = None
    warm_start: Name = None
    related: Sources | None = None  # None keeps the stored sources
    enqueue: Any = Field(default_factory=list)  # the queue checks these against the study's space

    run: RunSpec | None = None  # None in Python, where each call of `optimize` brings its own

    config: dict[str, Any] | None = None  # for `resume`, with references in place of secrets
    app: AppSpec | None = None

    @property
    def workloads(self) -> Workloads | None:
        """They are part of the identity's goal, so a way in gives them to `Goal.of`."""
        return self.identity.problem.workloads

    @model_validator(mode="after")
    def _fit_the_goal(self) -> Self:
        goal = self.identity.problem.goal
        if goal.several and self.optimum is not None:
            raise UserError("task.optimum needs a single objective")
        stopping_for(goal, self.early_stopping)
        return self
