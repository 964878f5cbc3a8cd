"""What `auto`'s model says about a study, whichever optimiser ran it. Importing loads Numba."""

from dataclasses import replace

import numpy as np

from orchestrator.core.auto import explain
from orchestrator.ledger import Ledger
from orchestrator.optimizers.auto import Auto, can_model
from orchestrator.optimizers.surrogate import Surrogate
from orchestrator.threads import one_thread


class Insight:
    def __init__(self, ledger: Ledger) -> None:
        self.ledger, request = ledger, ledger.request()
        with one_thread():
            if "hyper" in request.state:
                self.surrogate = Surrogate(request)
            else:
                self.surrogate = Surrogate(replace(request, state=Auto().start(ledger.space, 0)))
                self.surrogate.refit()
            self.model = self.surrogate.posterior()
        self.best: np.ndarray = self.surrogate.X[self.model.fitted.argmin()]

    @classmethod
    def of(cls, ledger: Ledger) -> "Insight | None":
        """None until there are three results, not all the same."""
        return cls(ledger) if can_model(ledger.request()) else None

    def importance(self) -> dict[str, float]:
        with one_thread():
            shares = explain.importance(self.model, self.best, self.ledger.space.domain)
        named = zip(self.ledger.space.names, shares.tolist(), strict=True)
        return dict(sorted(named, key=lambda pair: -pair[1]))

    def additive_share(self) -> float:
        with one_thread():
            return explain.additive_share(self.model, self.best, self.ledger.space.domain)
