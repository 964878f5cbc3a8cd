"""What `auto`'s model says about a study, whichever optimiser ran it. Importing loads Numba."""

from itertools import product
from typing import Any

import numpy as np

from orchestrator.gp import sensitivity
from orchestrator.gp.runtime import one_thread
from orchestrator.optimizers.auto.optimizer import Auto, can_model
from orchestrator.optimizers.auto.surrogate import Surrogate
from orchestrator.space.parameters import Choice
from orchestrator.storage.ledger import Ledger
from orchestrator.trial import Trial

_GRID = 25  # points along an effect's curve: odd, so that one is the middle


class Insight:
    def __init__(self, ledger: Ledger) -> None:
        self.ledger, own = ledger, ledger.identity.optimizer["name"] == Auto.name
        with one_thread():
            self.surrogate = Surrogate.of(ledger.request(), own=own)
            self.model = self.surrogate.posterior()
        self.best: np.ndarray = self.surrogate.X[self.model.fitted.argmin()]

    @classmethod
    def of(cls, ledger: Ledger) -> "Insight | None":
        """None until there are three results, not all the same."""
        return cls(ledger) if can_model(ledger.request()) else None

    def importance(self) -> dict[str, float]:
        with one_thread():
            shares = sensitivity.importance(self.model, self.best, self.ledger.space.domain)
        named = zip(self.ledger.space.names, shares.tolist(), strict=True)
        return dict(sorted(named, key=lambda pair: -pair[1]))

    def additive_share(self) -> float:
        with one_thread():
            return sensitivity.additive_share(self.model, self.best, self.ledger.space.domain)

    def recommendation(self) -> tuple[Trial, float] | None:
        """If the model finds noise: the trial that it rates best, and the value that it expects."""
        if not self.surrogate.is_noisy():
            return None
        fitted = self.model.fitted
        trial = self.ledger.trials()[self.surrogate.rows[fitted.argmin()]]
        return trial, float(self._values(fitted).take(fitted.argmin()))

    def partition(self) -> list[list[str]]:
        names = self.ledger.space.names
        return [[names[axis] for axis in group] for group in self.surrogate.partition]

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
        return list(values)[: len(rows)], domain.snap(points[rows]) - self.best

    def effect(self, names: list[str]) -> tuple[list[list[Any]], np.ndarray]:
        """Each parameter's values, then the prediction on their grid with a band of 2 σ around it.

        The array is (low, mean, high), each with a dimension for each name.
        """
        values, moves = zip(*map(self._sweep, names), strict=True)
        points = self.best + np.array([sum(steps) for steps in product(*moves)])
        with one_thread():
            mean, sigma = self.model.predict(points.clip(0, 1))
        band = mean + self.ledger.objective.loss(np.outer([-2, 0, 2], sigma))
        return list(values), self._values(band).reshape(3, *map(len, values))

    def leave_one_out(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each result, its prediction from the others, and the error in standard deviations."""
        (errors, sigmas), y = self.model.factor.leave_one_out(), self.surrogate.y()
        return (
            self._values(y),
            self._values(y - errors),
            self.ledger.objective.value(errors / sigmas),
        )

    def _values(self, y: np.ndarray) -> np.ndarray:
        return self.ledger.objective.value(self.surrogate.as_losses(y))
