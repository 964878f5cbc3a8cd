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
from orchestrator.execution.reports import Address, unheard
from orchestrator.execution.running import Tracker, as_running
from orchestrator.integrations.hydra.app_secrets import conceal_saved
from orchestrator.problem.goal import Goal
from orchestrator.problem.results import judge
from orchestrator.secrecy import variables
from orchestrator.trial import Outcome, Status, Trial

# The way back to the study's node. Only our own launcher, which runs jobs on Ray, sets it.
relay: ContextVar[Callable[..., Any] | None] = ContextVar("relay", default=None)
log = logging.getLogger("addbo")


def failure(error: BaseException) -> Outcome:
    return Outcome(error=variables.censored(f"{type(error).__name__}: {error}")[:2000])


def _describe(goal: Goal, trial: Trial) -> str:
    result = results(goal, trial) if trial.status == Status.DONE else trial.status
    return f"trial {trial.id}: {result}"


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
        """Calls the app's main function for the job that Hydra is running."""
        hydra = HydraConfig.get()
        started = time.time()
        conceal_saved(hydra)
        output_dir = Path(hydra.runtime.output_dir)
        trial = replace(self.trials[hydra.job.num], dir=output_dir)
        if trial.is_probe:  # the study's files, reports and result belong to the first run
            with as_running(trial, unheard, None), _failures_passed_on(trial):
                return main()

        if trial.workload is not None:  # the jobs of one trial share its folder
            output_dir = output_dir.parents[1]
            trial = replace(trial, dir=output_dir)
        if self._is_at_home():
            self._link_folder(trial.id, output_dir)
        address = self._reachable_address()
        report = address.report if address else unheard
        with _failures_passed_on(trial):
            try:
                with as_running(trial, report, self.tracker):
                    result = main()
            except Exception as error:
                self._tell(address, trial, failure(error), started)
                raise
        self._tell(address, trial, judge(self.goal, result), started)
        return result

    def _is_at_home(self) -> bool:
        return socket.gethostname() == self.host

    def _reachable_address(self) -> Address | None:
        """The study's address, unless the job is on another host with no way back."""
        address = replace(self.address, relay=relay.get())
        return address if address.relay or self._is_at_home() else None

    def _link_folder(self, trial_id: int, output_dir: Path) -> None:
        """Puts a link to the job's folder where the study looks for a trial's files."""
        link = self.address.folder / "trials" / str(trial_id)
        link.parent.mkdir(exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(os.path.relpath(output_dir, link.parent))

    def _tell(
        self, address: Address | None, trial: Trial, outcome: Outcome, started: float
    ) -> None:
        """Without an address, the sweeper stores the result once the whole batch has ended."""
        if address is None:
            return
        worker = f"{socket.gethostname()}:{os.getpid()}"
        timed = replace(outcome, worker=worker, started=started, finished=time.time())
        if trial.workload is None:
            stored = address.call("tell", trial.id, timed)
        else:
            stored = address.call("tell_part", trial.id, trial.workload, timed)
        if stored.status != Status.PENDING:
            log.info("%s", _describe(self.goal, stored))
