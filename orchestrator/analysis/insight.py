"""What `auto`'s model says about a study, whichever optimiser ran it. Importing loads Numba."""

from dataclasses import dataclass
from itertools import islice, product
from typing import Any

import numpy as np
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
from orchestrator.trial import Trial

_GRID = 25  # points along an effect's curve: odd, so that one is the middle
_FALSE_ALARM = 0.01  # the chance, by the model, of ranking any parameter that does nothing
_LEAST_EFFECT = 0.5  # σ of the noise, on top of that: the fit has chosen what seems to matter
_MOST_RANKED = 100
_PROBABLY = 0.9  # the chance that a rerun of a recommended trial meets the limits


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

    def importance(self) -> dict[str, float]:
        with one_thread():
            shares = sensitivity.importance(self.model, self.best, self.ledger.space.domain)
        named = zip(self.ledger.space.names, shares.tolist(), strict=True)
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

    def effect(self, names: list[str]) -> tuple[list[list[Any]], np.ndarray]:
        """Each parameter's values, then the prediction on their grid with a band of 2 σ around it.

        The array is (low, mean, high), each with a dimension for each name.
        """
        values, moves = zip(*map(self._sweep, names), strict=True)
        points = self.best + np.array([sum(steps) for steps in product(*moves)])
        with one_thread():
            mean, sigma = self.model.predict(points.clip(0, 1))
        band = mean + self.outcome.loss(np.outer([-2, 0, 2], sigma))
        return list(values), self.values(band).reshape(3, *map(len, values))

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


@dataclass(frozen=True)
class Pick:
    """Under noise: the trial that the model rates best, of those that probably meet the limits."""

    trial: Trial
    expected: float
    chance: float | None  # that a rerun meets the limits, if there are any

    @classmethod
    def of(cls, ledger: Ledger, insights: dict[str, Insight]) -> "Pick | None":
        """None without noise, without a feasible trial, and with several objectives."""
        lead, trials = insights.get(ledger.goal.objectives[0].name), ledger.trials()
        if (
            not lead
            or not ledger.best()
            or not any(i.surrogate.is_noisy() for i in insights.values())
        ):
            return None
        rows, fitted = lead.surrogate.rows, lead.model.fitted
        chances = np.prod([insight.chances(lead.surrogate.X) for insight in insights.values()], 0)
        usable = [bool(trials[row].feasible and not trials[row].check) for row in rows]
        chances = np.where(usable, chances, -1)
        top = np.where(chances >= min(chances.max(), _PROBABLY), fitted, np.inf).argmin()
        chance = float(chances[top]) if ledger.goal.limits else None
        return cls(trials[rows[top]], float(lead.values(fitted)[top]), chance)

    def __str__(self) -> str:
        odds = self.chance and f", and gives a rerun a {self.chance:.0%} chance to meet the limits"
        return (
            f"trial {self.trial.id}, which gave {self.trial.value:.6g}. The results are noisy, so "
            f"the best is partly luck; the model expects {self.expected:.6g} from this one"
        ) + (odds or "")


def mean_importance(ledger: Ledger, insights: dict[str, Insight]) -> dict[str, float]:
    """Over the objectives, largest first."""
    shares = [insights[o.name].importance() for o in ledger.goal.objectives if o.name in insights]
    means = {name: sum(own[name] for own in shares) / len(shares) for own in shares for name in own}
    return dict(sorted(means.items(), key=lambda pair: -pair[1]))
