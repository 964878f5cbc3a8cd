"""What `auto`'s model says about a study, whichever optimiser ran it. Importing loads Numba."""

from functools import cached_property
from itertools import islice, product
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import ndtri

from orchestrator.acquisition.terms import Chance
from orchestrator.gp import sensitivity
from orchestrator.gp.runtime import one_thread
from orchestrator.optimizers.auto.optimizer import Auto
from orchestrator.optimizers.auto.surrogate import Surrogate
from orchestrator.optimizers.protocol import Request
from orchestrator.space.parameters import Choice
from orchestrator.space.space import Params
from orchestrator.storage.ledger import Ledger

_GRID = 25  # points along an effect's curve: odd, so that one is the middle
_FALSE_ALARM = 0.01  # the chance, by the model, of ranking any parameter that does nothing
_LEAST_EFFECT = 0.5  # σ of the noise, on top of that: the fit has chosen what seems to matter
_MOST_RANKED = 100
# Distances, weighted by importance, within which a trial settles a point, and bears on it.
_AT, _NEAR = 0.03, 0.07
_UNSEEN = 0.6  # σ, as a share of an effect that was seen only far from the best point


class Insight:
    """About one outcome."""

    def __init__(self, ledger: Ledger, request: Request, column: int) -> None:
        self.ledger, own = ledger, ledger.identity.optimizer["name"] == Auto.name
        self.outcome = list(ledger.goal.outcomes.values())[column]
        with one_thread():
            self.surrogate = Surrogate.of(request, column, own=own)
        self.model, rows = self.surrogate.model, self.surrogate.rows
        top = self.model.fitted.argmin()
        if not ledger.goal.plain:  # the best trial, or the middle of the front
            leaders = np.flatnonzero(request.losses[rows] == request.losses[rows].min())
            top = leaders[np.argsort(request.scores.losses[rows[leaders], 0])[len(leaders) // 2]]
        self.best: np.ndarray = self.surrogate.X[top].clip(0, 1)

    @classmethod
    def each(cls, ledger: Ledger) -> dict[str, "Insight"]:
        """For each outcome that has three results, not all the same."""
        request = ledger.request()
        varying, names = request.scores.varying, enumerate(ledger.goal.outcomes)
        return {name: cls(ledger, request, column) for column, name in names if varying[column]}

    @cached_property
    def _shares(self) -> np.ndarray:
        with one_thread():
            return sensitivity.importance(self.model, self.best, self.ledger.space.domain)

    def importance(self) -> dict[str, float]:
        named = zip(self.ledger.space.names, self._shares.tolist(), strict=True)
        return dict(sorted(named, key=lambda pair: -pair[1]))

    def _differences(self, points: np.ndarray, base: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the σ of f at each point less f at the base."""
        with one_thread():
            mean, covariance = self.model.joint(np.vstack([base, points]))
        variance = covariance.diagonal()[1:] + covariance[0, 0] - 2 * covariance[0, 1:]
        return mean[1:] - mean[0], np.sqrt(np.maximum(variance, 1e-12))

    def ranked(self) -> dict[str, float]:
        """The importances of the parameters whose effect can be told from noise."""
        found, floor = {}, _LEAST_EFFECT * self.surrogate.hyper.noise**0.5
        needed = ndtri(1 - _FALSE_ALARM / len(self.ledger.space.names))
        for name, share in islice(self.importance().items(), _MOST_RANKED):
            moves = self._sweep(name)[1]
            mean, sigma = self._differences(self.best + moves[:: len(moves) // 7 + 1], self.best)
            if (np.abs(mean) > needed * sigma + floor).any():
                found[name] = share
        return found

    def order_of_changes(self, winner: Params, defaults: Params) -> list[str]:
        """The axes, by what the model expects to lose if each alone goes back to its default."""
        space = self.ledger.space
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
                self.values(self.model.predict(self.ledger.space.encode(params)[None])[0])[0]
            )

    def additive_share(self) -> float:
        with one_thread():
            return sensitivity.additive_share(self.model, self.best, self.ledger.space.domain)

    def partition(self) -> list[list[str]]:
        names = self.ledger.space.names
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

    def _sweep(self, name: str) -> tuple[list[Any], np.ndarray]:
        """Values across a parameter's range, and how each moves the best point."""
        space = self.ledger.space
        domain, parameter = space.domain, space.axes[name]
        columns = domain.columns([space.names.index(name)])
        grid = np.eye(len(columns)) if columns[1:] else np.linspace(0, 1, _GRID)[:, None]
        points = np.tile(self.best, (len(grid), 1))
        points[:, columns] = grid
        numbers = domain.values(points)[:, columns]
        rows = np.sort(np.unique(np.nan_to_num(numbers), axis=0, return_index=True)[1])
        values = parameter.options if isinstance(parameter, Choice) else numbers[rows, 0]
        if isinstance(parameter, Choice) and not columns[1:]:
            values = [parameter.options[int(place)] for place in np.nan_to_num(numbers[rows, 0])]
        elif numbers[rows[0], 0] == domain.special[columns[0]]:  # it has no place on the curve
            values, rows = values[1:], rows[1:]
        return list(values)[: len(rows)], domain.snap(points[rows]) - self.best

    def _grid(self, names: list[str]) -> tuple[list[list[Any]], np.ndarray]:
        values, moves = zip(*map(self._sweep, names), strict=True)
        return list(values), (self.best + np.array([sum(own) for own in product(*moves)])).clip(
            0, 1
        )

    def _nearness(self, points: np.ndarray, reach: float) -> np.ndarray:
        """(points, trials): from 1 for a trial that is there, to 0 for one far from it."""
        weights = np.sqrt(self._shares + 1 / len(self._shares))[self.ledger.space.domain.axis_of]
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


def mean_importance(ledger: Ledger, insights: dict[str, Insight]) -> dict[str, float]:
    """Over the objectives, largest first."""
    shares = [insights[o.name].importance() for o in ledger.goal.objectives if o.name in insights]
    means = {name: sum(own[name] for own in shares) / len(shares) for own in shares for name in own}
    return dict(sorted(means.items(), key=lambda pair: -pair[1]))
