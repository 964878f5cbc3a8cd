"""Models a related study, and keeps a sketch of that model."""

import math
from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from orchestrator.models.groups import Grouping, Partition
from orchestrator.models.linalg import standardise
from orchestrator.models.protocol import Data, Effort, Model, Prior, State
from orchestrator.models.ramps.curves import Curves
from orchestrator.models.ramps.sketch import sketch
from orchestrator.models.units import relative_gaps
from orchestrator.optimizers.auto.recipe import Recipe
from orchestrator.optimizers.auto.safety import chance_of_success
from orchestrator.optimizers.lessons import Hazard, Lesson, Reading
from orchestrator.optimizers.protocol import in_process
from orchestrator.problem.related import Placed
from orchestrator.space.space import Space

_MOST_RESULTS = 500  # of a source, in its model
_SAMPLE = 1_200  # points at which a model is sketched
_MOST_COLUMNS = 30  # of a sketch
_MOST_PARTS = 12
_LEADERS = 3


def squashed(losses: np.ndarray) -> np.ndarray:
    """Standardised, on a scale that is linear near the best loss and logarithmic far from it."""
    return standardise(np.log1p(relative_gaps(losses)))


def lesson_of(source: Placed, space: Space, groups: Partition, recipe: Recipe, seed: int) -> Lesson:
    pupil = _Pupil(source, space, groups, recipe, np.random.default_rng(seed))
    readings = []
    for column, is_signed in enumerate(source.signed):
        for is_reversed in [False] if is_signed else [False, True]:
            if reading := pupil.reading(column, is_reversed=is_reversed):
                readings.append(reading)
    return Lesson(name=source.name, readings=readings, hazard=pupil.hazard())


@dataclass(frozen=True)
class _Pupil:
    source: Placed
    space: Space
    groups: Partition
    recipe: Recipe
    rng: np.random.Generator

    def reading(self, column: int, *, is_reversed: bool) -> Reading | None:
        """None if the source has no results for that outcome."""
        losses = self.source.losses[:, column] * (-1 if is_reversed else 1)
        known = np.flatnonzero(np.isfinite(losses))
        if not len(known):
            return None
        best_first = known[np.argsort(losses[known], kind="stable")]
        X = self.source.points[best_first]
        y = squashed(losses[best_first])

        Z = self._around(X)
        curve = Curves.single([], [])
        if y.any() and len(y) > 2:
            model = self._model(X, y)
            values = model.predict(Z.clip(X.min(0), X.max(0)))[0]  # level past what it has seen
            values = values.clip(model.y.min() - 1, model.y.max() + 1)
            curve = self._sketch(model, Z, values)
        parts, axes = self._in_parts(curve, Z)
        feasible_first = np.argsort(self.source.infeasible[best_first], kind="stable")
        return Reading(
            column=column,
            reversed=is_reversed,
            parts=parts,
            axes=axes,
            importance=self._importance(curve, Z),
            leaders=self.space.domain.snap(X[feasible_first[:_LEADERS]]),
        )

    def hazard(self) -> Hazard | None:
        """None unless some trials failed, and not at random."""
        failed = self.source.failed
        if failed.all() or not failed.any():
            return None
        X = self.source.points
        model = self._model(X, failed.astype(float), binary=True)
        chance = chance_of_success(model, self.recipe.policy.caution)
        if chance is None:
            return None

        Z = self._around(self.rng.permutation(X))
        success = chance.at(Z.clip(X.min(0), X.max(0)))
        values = -np.log(np.maximum(success, 0.05))
        curve = self._sketch(model, Z, values)
        return Hazard(curve=curve, floor=float((values - curve.at(Z)[:, 0]).mean()))

    def _model(self, X: np.ndarray, losses: np.ndarray, *, binary: bool = False) -> Model:
        """It is fitted to some results and then to all, so that it can test its first guesses.

        It keeps the given groups: learning them takes most of a fit, and predicted no better.
        """
        prior = Prior(grouping=Grouping.settled(self.groups), binary=binary)
        state = State(groups=self.groups)
        order = self.rng.permutation(len(X))[:_MOST_RESULTS]
        for rows in (order[: math.ceil(0.6 * len(order))], order):
            data = Data(
                domain=self.space.domain,
                names=self.space.names,
                X=X[rows],
                losses=losses[rows],
                trials=np.arange(len(rows)),
                total=len(rows),
            )
            effort = Effort.TUNE if binary else Effort.LEARN
            model = self.recipe.model.fit(
                data, prior, state, effort=effort, rng=self.rng, fan_out=in_process
            )
            state = model.state
        return model

    def _around(self, X: np.ndarray) -> np.ndarray:
        """Points of X, mostly early ones, with up to most of their axes drawn anew."""
        domain = self.space.domain
        parents = X[(len(X) * self.rng.random(_SAMPLE) ** 2).astype(int)]
        redrawn = self.rng.random((_SAMPLE, domain.axes)) < 0.6 * self.rng.random((_SAMPLE, 1))
        anywhere = self.rng.random(parents.shape)
        return domain.snap(np.where(redrawn[:, domain.axis_of], anywhere, parents))

    def _sketch(self, model: Model, Z: np.ndarray, values: np.ndarray) -> Curves:
        """On the most relevant of the columns that the source has varied."""
        domain = self.space.domain
        varied = self.source.shared[domain.axis_of] & (np.ptp(self.source.points, axis=0) > 0)
        by_relevance = np.argsort(-model.relevance, kind="stable")
        return sketch(Z, values, domain, by_relevance[varied[by_relevance]][:_MOST_COLUMNS])

    def _in_parts(self, curve: Curves, Z: np.ndarray) -> tuple[Curves, list[list[int]]]:
        """Terms on the same axes form a part. The smallest parts are joined, and name no axes."""
        axis_of = self.space.domain.axis_of
        terms_on = defaultdict(list)
        for term, columns in enumerate(curve.columns):
            terms_on[frozenset(axis_of[columns[columns >= 0]].tolist())].append(term)

        def spread(axes: frozenset[int]) -> float:
            terms = terms_on[axes]
            return Curves.single(curve.terms[terms], curve.heights[terms]).at(Z).std()

        largest = sorted(terms_on, key=spread, reverse=True)[:_MOST_PARTS]
        part_of = np.full(len(curve.terms), len(largest))
        for part, axes in enumerate(largest):
            part_of[terms_on[axes]] = part
        parts = replace(curve, curve_of=part_of, count=len(largest) + 1)
        return parts, [*map(sorted, largest), []]

    def _importance(self, curve: Curves, Z: np.ndarray) -> np.ndarray:
        """Each axis's total effect, found by shuffling its values."""
        domain = self.space.domain
        effects = np.full(domain.axes, 1e-12)
        values = curve.at(Z)
        for axis in np.unique(domain.axis_of[curve.columns[curve.columns >= 0]]):
            shuffled = np.where(domain.axis_of == axis, np.roll(Z, 1, axis=0), Z)
            effects[axis] += np.square(curve.at(shuffled) - values).mean()
        return effects / effects.sum()
