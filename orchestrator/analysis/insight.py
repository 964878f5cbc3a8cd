"""What `auto`'s model says about a study, whichever optimiser ran it. Importing loads Numba."""

from functools import cached_property
from itertools import islice, product
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import ndtri

from orchestrator.acquisition.terms import Chance
from orchestrator.engine.snapshot import Snapshot
from orchestrator.models import sensitivity
from orchestrator.models.runtime import one_thread
from orchestrator.optimizers.auto.optimizer import Auto
from orchestrator.optimizers.auto.surrogate import Surrogate
from orchestrator.optimizers.protocol import Request
from orchestrator.space.parameters import Choice
from orchestrator.space.space import Params

_GRID = 25  # points along an effect's curve: odd, so that one is the middle
_FALSE_ALARM = 0.01  # the chance, by the model, of ranking any parameter that does nothing
_LEAST_EFFECT = 0.5  # σ of the noise, on top of that: the fit has chosen what seems to matter
_MOST_RANKED, _MOST_SOUGHT = 100, 20  # parameters: tested at the best point, and all over the box
_PROBES = 7  # values of a range, at which an effect is tested
_LARGE = 0.05  # a share from which one is shown even if it may be noise
# Distances, weighted by importance, within which a trial settles a point, and bears on it.
_AT, _NEAR = 0.03, 0.07
_UNSEEN = 0.6  # σ, as a share of an effect that was seen only far from the best point


class Insight:
    """About one outcome."""

    def __init__(self, snapshot: Snapshot, request: Request, column: int) -> None:
        self.snapshot, own = snapshot, snapshot.identity.optimizer["name"] == Auto.name
        self.outcome = list(snapshot.goal.outcomes.values())[column]
        with one_thread():
            self.surrogate = Surrogate.of(request, column, own=own)
        self.model, rows = self.surrogate.model, self.surrogate.rows
        top = self.model.fitted.argmin()
        if not snapshot.goal.plain:  # the best trial, or the middle of the front
            leaders = np.flatnonzero(request.losses[rows] == request.losses[rows].min())
            top = leaders[np.argsort(request.scores.losses[rows[leaders], 0])[len(leaders) // 2]]
        self.best: np.ndarray = self.surrogate.X[top].clip(0, 1)

    @classmethod
    def each(cls, snapshot: Snapshot) -> dict[str, "Insight"]:
        """For each outcome that has three results, not all the same."""
        request = snapshot.request()
        varying, names = request.scores.varying, enumerate(snapshot.goal.outcomes)
        return {name: cls(snapshot, request, column) for column, name in names if varying[column]}

    @cached_property
    def _shares(self) -> np.ndarray:
        with one_thread():
            return sensitivity.importance(self.model, self.best, self.snapshot.space.domain)

    def importance(self) -> dict[str, float]:
        named = zip(self.snapshot.space.names, self._shares.tolist(), strict=True)
        return dict(sorted(named, key=lambda pair: -pair[1]))

    def _differences(self, points: np.ndarray, base: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the σ of f at each point less f at the base."""
        with one_thread():
            mean, covariance = self.model.joint(np.vstack([base, points]))
        variance = covariance.diagonal()[1:] + covariance[0, 0] - 2 * covariance[0, 1:]
        return mean[1:] - mean[0], np.sqrt(np.maximum(variance, 1e-12))

    def ranked(self) -> dict[str, float]:
        """The importances of the parameters whose effect can be told from noise."""
        return dict(self._ranked)

    @cached_property
    def _ranked(self) -> dict[str, float]:
        # A share is measured all over a box, so the effect is looked for there too: one that
        # comes through an interaction can be large in the box, and nil at the best point.
        space, found = self.snapshot.space, {}
        box = sensitivity.bases(self.best, space.domain)
        chance = _FALSE_ALARM / len(space.names)
        for place, (name, share) in enumerate(islice(self.importance().items(), _MOST_RANKED)):
            is_clear = self._has_effect(name, self.best, chance)
            if not is_clear and place < _MOST_SOUGHT:
                is_clear = any(self._has_effect(name, base, chance / len(box)) for base in box)
            if is_clear:
                found[name] = share
        return found

    def doubtful(self) -> dict[str, float]:
        """The importances that are too large to pass over, but that noise could explain."""
        large = {name: share for name, share in self.importance().items() if share >= _LARGE}
        return {name: share for name, share in large.items() if name not in self._ranked}

    def _has_effect(self, name: str, base: np.ndarray, chance: float) -> bool:
        """Whether moving it alone from the base surely changes f, with that chance of error."""
        points = self._moved(name, base)
        is_choice = isinstance(self.snapshot.space.axes[name], Choice)
        if not is_choice:
            points = points[np.unique(np.linspace(0, len(points) - 1, _PROBES).round().astype(int))]
        mean, sigma = self._differences(points, base)
        needed = ndtri(1 - chance * min(_PROBES / len(points), 1))
        floor = _LEAST_EFFECT * self.surrogate.hyper.noise**0.5
        return bool((np.abs(mean) > needed * sigma + floor).any())

    def order_of_changes(self, winner: Params, defaults: Params) -> list[str]:
        """The axes, by what the model expects to lose if each alone goes back to its default."""
        space = self.snapshot.space
        here, there, own = (
            space.encode(winner),
            space.encode(defaults),
            np.arange(space.domain.axes),
        )
        with one_thread():
            mean, sigma = self.model.predict(
                np.where(space.domain.axis_of == own[:, None], there, here)
            )
        return [space.names[axis] for axis in np.argsort(-mean - sigma / 2, kind="stable")]

    def expected(self, params: Params) -> float:
        with one_thread():
            return float(
                self.values(self.model.predict(self.snapshot.space.encode(params)[None])[0])[0]
            )

    def additive_share(self) -> float:
        with one_thread():
            return sensitivity.additive_share(self.model, self.best, self.snapshot.space.domain)

    def partition(self) -> list[list[str]]:
        names = self.snapshot.space.names
        return [[names[axis] for axis in group] for group in self.surrogate.partition]

    def chances(self, X: np.ndarray) -> np.ndarray:
        """For each point, the probability that a rerun meets this outcome's limits."""
        surrogate, broken = self.surrogate, np.zeros(len(X))
        for side, level in surrogate.limits() if surrogate.is_noisy() else ():
            with one_thread():
                kept = Chance(self.model, level, surrogate.hyper.noise, side=side).at(X)
            broken += 1 - kept
        return np.maximum(1 - broken, 0)

    def varies(self, name: str) -> bool:
        """Whether the parameter exists at the best point, and has more than one value."""
        return len(self._sweep(name)[0]) > 1

    def _moved(self, name: str, base: np.ndarray) -> np.ndarray:
        """The base with that parameter at distinct values, from one end to the other."""
        space = self.snapshot.space
        columns = space.domain.columns([space.names.index(name)])
        grid = np.eye(len(columns)) if columns[1:] else np.linspace(0, 1, _GRID)[:, None]
        points = np.tile(base, (len(grid), 1))
        points[:, columns] = grid
        numbers = np.nan_to_num(space.domain.values(points)[:, columns])
        rows = np.sort(np.unique(numbers, axis=0, return_index=True)[1])
        return space.domain.snap(points[rows])

    def _sweep(self, name: str) -> tuple[list[Any], np.ndarray]:
        """Options, or numbers from the range's origin, and how each moves the best point."""
        space = self.snapshot.space
        domain, parameter = space.domain, space.axes[name]
        columns = domain.columns([space.names.index(name)])
        points = self._moved(name, self.best)
        numbers = domain.values(points)[:, columns[0]]
        if isinstance(parameter, Choice):
            places = range(len(points)) if columns[1:] else np.nan_to_num(numbers).astype(int)
            return [parameter.options[place] for place in places], points - self.best
        in_range = numbers != domain.special[columns[0]]  # a special value is not on the curve
        return list(numbers[in_range]), points[in_range] - self.best

    def _grid(self, names: list[str]) -> tuple[list[list[Any]], np.ndarray]:
        values, moves = zip(*map(self._sweep, names), strict=True)
        return list(values), (self.best + np.array([sum(own) for own in product(*moves)])).clip(
            0, 1
        )

    def _nearness(self, points: np.ndarray, reach: float) -> np.ndarray:
        """(points, trials): from 1 for a trial that is there, to 0 for one far from it."""
        weights = np.sqrt(self._shares + 1 / len(self._shares))[self.snapshot.space.domain.axis_of]
        return np.exp(
            -cdist(points * weights, self.surrogate.X * weights, "sqeuclidean") / (2 * reach**2)
        )

    def support(self, name: str) -> np.ndarray:
        """Along a parameter's effect: about how many trials lie near each point."""
        return self._nearness(self._grid([name])[1], _NEAR).sum(1)

    def effect(self, names: list[str]) -> tuple[list[list[Any]], np.ndarray]:
        """Each parameter's values, then the prediction on their grid with a band of 2 σ around it.

        The array is (low, mean, high), each with a dimension for each name. An effect that was
        seen only elsewhere may not hold at the best point, through an interaction that the model
        has not found. So the band also has a share of the effect, as far as no trial lies near.
        """
        values, points = self._grid(names)
        with one_thread():
            mean, sigma = self.model.predict(np.vstack([self.best, points]))
        sigma *= max(np.sqrt(np.mean(np.divide(*self.model.factor.leave_one_out()) ** 2)), 1)
        low, middle, high = self.surrogate.as_losses(mean + np.outer([-2, 0, 2], sigma))
        unseen = 2 * _UNSEEN * (middle[1:] - middle[0]) * (1 - self._nearness(points, _AT).max(1))
        below, above = (np.hypot((end - middle)[1:], unseen) for end in (low, high))
        band = self.outcome.value(middle[1:] + np.array([-below, 0 * below, above]))
        return values, np.sort(band, 0).reshape(3, *map(len, values))

    def leave_one_out(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each result, its prediction from the others, and the error in standard deviations."""
        (errors, sigmas), y = self.model.factor.leave_one_out(), self.surrogate.y()
        return (
            self.values(y),
            self.values(y - errors),
            self.outcome.value(errors / sigmas),
        )

    def values(self, y: np.ndarray) -> np.ndarray:
        return self.outcome.value(self.surrogate.as_losses(y))


def mean_importance(snapshot: Snapshot, insights: dict[str, Insight]) -> dict[str, float]:
    """Over the objectives, largest first."""
    shares = [insights[o.name].importance() for o in snapshot.goal.objectives if o.name in insights]
    means = {name: sum(own[name] for own in shares) / len(shares) for own in shares for name in own}
    return dict(sorted(means.items(), key=lambda pair: -pair[1]))
