"""Runs a Hydra app's main function as a trial, wherever a launcher takes it."""

import logging
import os
import pickle
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig

from orchestrator.analysis.wording import results
from orchestrator.execution.evaluator import Tracker, as_running
from orchestrator.execution.reports import Address, unheard
from orchestrator.integrations.hydra.app_secrets import conceal_saved
from orchestrator.problem.goal import Goal
from orchestrator.problem.results import judge
from orchestrator.secrecy import variables
from orchestrator.trial import Outcome, Trial

relay: ContextVar[Callable[..., Any] | None] = ContextVar("relay", default=None)  # our launcher's
log = logging.getLogger("addbo")


def failure(error: BaseException) -> Outcome:
    return Outcome(error=variables.censored(f"{type(error).__name__}: {error}")[:2000])


def describe(goal: Goal, trial: Trial) -> str:
    return f"trial {trial.id}: {results(goal, trial) if trial.status == 'done' else trial.status}"


@contextmanager
def _failures_passed_on(trial: Trial) -> Iterator[None]:
    """Logs an error in the job's log, and raises it in a form that a launcher can bring back."""
    try:
        yield
    except Exception as error:
        log.exception("trial %d raised an error", trial.id)
        try:
            pickle.loads(pickle.dumps(error))
        except Exception:
            raise RuntimeError(failure(error).error) from None
        raise


@dataclass(frozen=True)
class Batch:
    """A job that can reach the study stores its own result, without waiting for the rest."""

    trials: dict[int, Trial]  # by the job's number
    goal: Goal
    address: Address
    tracker: Tracker | None
    host: str = field(default_factory=socket.gethostname)

    def run(self, main: Callable[[], Any]) -> Any:
        job, started = HydraConfig.get(), time.time()
        conceal_saved(job)
        trial = replace(self.trials[job.job.num], dir=Path(job.runtime.output_dir))
        if trial.is_probe:  # the study's files, reports and result belong to the first run
            with as_running(trial, unheard, None), _failures_passed_on(trial):
                return main()
        address = replace(self.address, relay=relay.get())
        reachable = bool(address.relay) or socket.gethostname() == self.host

        if socket.gethostname() == self.host:  # where the study looks for a trial's files
            (link := address.folder / "trials" / str(trial.id)).parent.mkdir(exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to(os.path.relpath(job.runtime.output_dir, link.parent))

        def tell(outcome: Outcome) -> None:
            if reachable:
                worker = f"{socket.gethostname()}:{os.getpid()}"
                timed = replace(outcome, worker=worker, started=started, finished=time.time())
                log.info("%s", describe(self.goal, address.call("tell", trial.id, timed)))

        with _failures_passed_on(trial):
            try:
                with as_running(trial, address.report if reachable else unheard, self.tracker):
                    result = main()
            except Exception as error:
                tell(failure(error))
                raise
        tell(judge(self.goal, result))
        return result
