"""`auto` as a sampler of Optuna's."""

import copy
import secrets
import threading
import zlib
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np
from optuna import Study
from optuna.distributions import CategoricalDistribution
from optuna.samplers import BaseSampler, RandomSampler
from optuna.trial import FrozenTrial, TrialState

from orchestrator.errors import SpaceExhausted, UserError
from orchestrator.inputs.values import whole
from orchestrator.integrations import tutor
from orchestrator.integrations.optuna.beliefs import check_beliefs, warn_of_unused
from orchestrator.integrations.optuna.layout import Layout
from orchestrator.integrations.optuna.plans import Plan, given_values
from orchestrator.integrations.optuna.ranges import (
    Distribution,
    Distributions,
    least_taken,
    value_at,
)
from orchestrator.integrations.optuna.survey import Survey
from orchestrator.integrations.optuna.teaching import Teaching
from orchestrator.optimizers import Auto
from orchestrator.optimizers.history import History
from orchestrator.optimizers.suggest import State, suggest
from orchestrator.problem import Problem
from orchestrator.problem.goal import MAX_OBJECTIVES
from orchestrator.space.beliefs import beliefs_by_name

_TURN = threading.Lock()  # one for all samplers, since one that held a lock could not be pickled
_NEAR = 0.01  # of each range: plans that were made at once and are this close count as one


class AddboSampler(BaseSampler):
    """`optuna.create_study(sampler=AddboSampler(seed=0))`.

    Constraints come from `trial.set_constraint` or, as for Optuna's samplers, `constraints_func`.
    Random numbers derive from the seed and the trial's number, so `reseed_rng` has nothing to do.
    `related` takes what a `Study`'s does, and reads it at once.
    """

    def __init__(
        self,
        *,
        seed: int | None = None,
        constraints_func: Callable[[FrozenTrial], Sequence[float]] | None = None,
        likely: dict[str, Any] | None = None,
        related: Any = None,
    ) -> None:
        if constraints_func is not None and not callable(constraints_func):
            raise UserError(f"constraints_func must be a function, not {constraints_func!r:.100}")
        self._seed = secrets.randbits(31) if seed is None else whole("seed", seed, 0)
        self._constraints_func = constraints_func
        self._beliefs = beliefs_by_name(likely)
        self._states: dict[str, State] = {}  # by study
        sources = tutor.fetch(related)
        self._teaching = Teaching(sources, self._seed) if sources else None

    def before_trial(self, study: Study, trial: FrozenTrial) -> None:
        if len(study.directions) > MAX_OBJECTIVES:
            raise UserError(f"AddboSampler takes at most {MAX_OBJECTIVES} objectives")

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> Distributions:
        known = Survey.of(study, trial).known
        warn_of_unused(self._beliefs, known, trial)
        return dict(sorted(known.items()))

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: Distributions
    ) -> dict[str, Any]:
        """Leaves out a parameter whose range moves: its value must wait for the range."""
        if not search_space:
            return {}

        def propose(survey: Survey) -> Plan:
            check_beliefs(self._beliefs, survey.others)
            plan = Plan(given_values(trial, survey.known))
            try:
                return plan | self._modelled(study, trial, survey, search_space)
            except SpaceExhausted:  # Optuna's studies go on, with repeats
                return self._filled_at_random(study, trial, survey, search_space, plan)

        claimed = _claim(study, trial, propose)
        return {
            name: search_space[name].to_external_repr(value)
            for name, value in claimed.values.items()
            if name in search_space
        }

    def sample_independent(
        self, study: Study, trial: FrozenTrial, param_name: str, param_distribution: Distribution
    ) -> Any:
        """For a parameter that is new, or whose range moves or is not the one expected."""
        name = param_name
        distribution = param_distribution

        def propose(survey: Survey) -> Plan:
            check_beliefs(self._beliefs, [*survey.others, _asking(trial, name, distribution)])
            plan = Plan.of(trial, survey.known)
            if name in survey.known and _planned(plan, name, distribution) is None:
                plan = self._replanned(study, _asking(trial, name, distribution), survey, plan)
            value = _planned(plan, name, distribution)
            if value is None:
                value = self._drawn(study, trial, name, distribution)
            return _with_value(plan, survey, name, distribution, value)

        claimed = _claim(study, trial, propose)
        return distribution.to_external_repr(claimed.values[name])

    def after_trial(
        self, study: Study, trial: FrozenTrial, state: TrialState, values: Sequence[float] | None
    ) -> None:
        if self._constraints_func:  # Optuna offers its own samplers no public way to store these
            from optuna.samplers._base import _process_constraints_after_trial

            _process_constraints_after_trial(self._constraints_func, study, trial, state)

    def _modelled(
        self, study: Study, trial: FrozenTrial, survey: Survey, names: Collection[str]
    ) -> Plan:
        """The optimiser's plan for those of the named parameters that have no value yet.

        Any that are not named are fixed by a sampler around this one, presumably as last time.
        """
        latest = survey.latest_values()
        fixed = {name: value for name, value in latest.items() if name not in names}
        given = fixed | given_values(trial, survey.known)
        layout = Layout.of([*survey.others, trial]).given(given)
        if not layout.axes:
            return Plan()
        space = layout.space(self._beliefs)
        problem = Problem(space, survey.goal, earlier=(space,))  # trials may have had other ranges
        state = self._states.get(study.study_name)
        history = History(problem, survey.trials(layout))
        if self._teaching:
            history.lessons = self._teaching.lessons(survey, layout, problem)
        proposal = suggest(history, state, optimizer=Auto(), seed=self._seed_of(trial))
        if not trial.params:  # a fit to a part of the space is of no use to the next trial
            self._states[study.study_name] = proposal.state
        return layout.plan(proposal.params)

    def _replanned(self, study: Study, asking: FrozenTrial, survey: Survey, plan: Plan) -> Plan:
        """Asks the model again, now that the program has shown what it wants."""
        (name,) = asking.distributions.keys() - asking.params.keys()
        try:
            again = self._modelled(study, asking, survey, survey.known)
        except SpaceExhausted:
            return plan
        return again | plan.without(name)  # Optuna has been handed the other values already

    def _filled_at_random(
        self, study: Study, trial: FrozenTrial, survey: Survey, space: Distributions, plan: Plan
    ) -> Plan:
        for name, distribution in space.items():
            if name not in plan.values and not distribution.single():
                drawn = self._drawn(study, trial, name, distribution)
                plan = _with_value(plan, survey, name, distribution, drawn)
        return plan

    def _drawn(
        self, study: Study, trial: FrozenTrial, name: str, distribution: Distribution
    ) -> float:
        """A value that no model chose. The first trial is at the centre, as in a `Study`."""
        if trial.number == 0 and not isinstance(distribution, CategoricalDistribution):
            return value_at(distribution, 0.5)
        sampler = RandomSampler(self._seed_of(trial, zlib.crc32(name.encode())))
        value = sampler.sample_independent(study, trial, name, distribution)
        return distribution.to_internal_repr(value)

    def _seed_of(self, trial: FrozenTrial, stream: int = 0) -> int:
        sequence = np.random.SeedSequence([self._seed, trial.number, stream])
        return int(sequence.generate_state(1)[0])


def _claim(study: Study, trial: FrozenTrial, propose: Callable[[Survey], Plan]) -> Plan:
    """Publishes a plan, and makes another if a process has meanwhile published the same.

    Each process writes before it reads, so of two that collide at least one notices.
    """
    with _TURN:
        before = Survey.of(study, trial)
        tolerance = _NEAR
        while True:
            plan = propose(before)
            plan.publish(study, trial)
            after = Survey.of(study, trial)
            if not after.has_new_rival(plan, before, tolerance):
                return plan
            before = after
            tolerance = 0  # so that a crowd near the optimum starves nobody


def _asking(trial: FrozenTrial, name: str, distribution: Distribution) -> FrozenTrial:
    """A copy that shows the range of a parameter which has no value yet."""
    asking = copy.copy(trial)
    asking.distributions = trial.distributions | {name: distribution}
    return asking


def _planned(plan: Plan, name: str, distribution: Distribution) -> float | None:
    """The plan's value for the parameter, if it has one in that range."""
    if name in plan.positions:
        return value_at(distribution, plan.positions[name])
    value = plan.values.get(name)
    return value if value is not None and distribution._contains(value) else None


def _with_value(
    plan: Plan, survey: Survey, name: str, distribution: Distribution, wanted: float
) -> Plan:
    """The wanted value gives way to a neighbour if it would repeat another trial."""
    rest = plan.without(name)
    alike = [other for other in survey.plans.values() if rest.agrees_with(other, survey.known)]
    taken = [other.values[name] for other in alike if name in other.values]
    return rest | Plan({name: least_taken(distribution, wanted, taken)})
