"""Tunes any Hydra app, from the search grammar of Hydra's Optuna sweeper."""

import json
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Transformer
from hydra.core.utils import JobReturn, JobStatus
from hydra.plugins.launcher import Launcher
from omegaconf import OmegaConf

from orchestrator.analysis.answer import results, why_none
from orchestrator.errors import UserError, whole
from orchestrator.execution.loop import Batches
from orchestrator.execution.settings import MAX_PARALLEL, Budget
from orchestrator.integrations.mlflow.follower import destination
from orchestrator.launch.run import Run, execute
from orchestrator.optimizers import registry
from orchestrator.problem import Problem
from orchestrator.problem.goal import Goal
from orchestrator.space.parameters import Choice, Float, Int, Parameter
from orchestrator.space.space import Space
from orchestrator.storage.ledger import MAX_TRIALS, Ledger
from orchestrator.storage.locks import claim
from orchestrator.storage.metadata import Identity
from orchestrator.trial import Outcome, Trial

_RESULTS = "optimization_results.yaml"
log = logging.getLogger("addbo")


class Search:
    """Sweep overrides as a space, and that space's points as overrides."""

    def __init__(self, overrides: Sequence[Override]) -> None:
        self.space: dict[str, Parameter] = {}
        self.fixed: list[str] = []
        self._texts: dict[str, dict[str, str]] = {}  # for each choice, how its options are written
        for override in {override.key_or_group: override for override in overrides}.values():
            if override.is_sweep_override():
                self.space[override.get_key_element()] = self._parameter(override)
            else:
                self.fixed.append(override.input_line or "")

    def _parameter(self, override: Override) -> Parameter:
        sweep: Any = override.value()
        if override.is_interval_sweep():
            kind = Int if isinstance(sweep.start, int) and isinstance(sweep.end, int) else Float
            return kind(sweep.start, sweep.end, log="log" in sweep.tags)
        if override.is_range_sweep() and not sweep.shuffle:  # its end is included, as in Optuna's
            whole_numbers = all(isinstance(v, int) for v in (sweep.start, sweep.stop, sweep.step))
            read: Any = int if whole_numbers else float
            start, stop, step = map(read, (sweep.start, sweep.stop, sweep.step))
            return (Int if whole_numbers else Float)(start, stop, step=step)
        sweep.shuffle = False  # the order means nothing, but is part of the study's identity
        options = {}
        for text in override.sweep_iterator(Transformer.str):
            value = OverridesParser.create().parse_override(f"key={text}").value()
            options[json.dumps(text if isinstance(value, list | dict) else value)] = str(text)
        self._texts[override.get_key_element()] = options
        return Choice([json.loads(option) for option in options])

    def overrides(self, trial: Trial) -> list[str]:
        return self.fixed + [
            f"{key}={self._texts[key][json.dumps(value)] if key in self._texts else value}"
            for key, value in trial.params.items()
        ]


def _goal(settings: Mapping[str, Any]) -> Goal:
    """A list of directions, as in Optuna's, names the entries of a tuple by their places."""
    given, metric, objectives = settings["direction"], settings["metric"], settings["objectives"]
    directions = [str(own).lower() for own in (given if isinstance(given, list) else [given])]
    if len(directions) != 1:
        if objectives is not None or metric is not None:
            raise UserError("give `objectives`, or a list in `direction`, but not both")
        objectives = {f"value_{place}": own for place, own in enumerate(directions)}
        directions = ["minimize"]
    return Goal.of(metric, directions[0], objectives, settings["outcome_constraints"])


def _outcome(job: JobReturn, goal: Goal) -> Outcome:
    if job.status == JobStatus.COMPLETED:
        return goal.judge(job.return_value)
    return Outcome(error=f"{type(job._return_value).__name__}: {job._return_value}"[:2000])


def tune(
    settings: Mapping[str, Any], overrides: Sequence[Override], launcher: Launcher, sweep_dir: Path
) -> None:
    """Runs the study in batches, because a launcher returns only when all its jobs have ended."""
    sampler = {k: v for k, v in (settings["sampler"] or {}).items() if v is not None}
    seed = sampler.pop("seed", 0)
    ignored = [key for key in ("storage", "max_failure_rate") if settings[key] is not None]
    if ignored := ignored + [f"sampler.{key}" for key in sampler]:
        log.warning("the addbo sweeper ignores %s", ", ".join(ignored))
    search = Search(overrides)
    if not search.space:
        raise UserError("there is nothing to tune. Give a range, like 'x=interval(0,1)'")
    problem = Problem(Space(search.space), _goal(settings))
    optimizer = registry.build(settings["optimizer"])
    identity = Identity.checked(problem, optimizer, seed)

    def evaluate(trials: list[Trial]) -> list[Outcome]:
        jobs = launcher.launch(list(map(search.overrides, trials)), trials[0].id)
        return [_outcome(job, problem.goal) for job in jobs]

    run = Run(
        evaluator=Batches(evaluate),
        budget=Budget(whole("n_trials", settings["n_trials"], 0, MAX_TRIALS)),
        parallel=whole("n_jobs", settings["n_jobs"], 1, MAX_PARALLEL),
        mlflow=settings["mlflow"],
    )
    with claim(out := Path(settings["out"] or sweep_dir).absolute()):
        ledger = Ledger.begin(identity, optimizer, out)
        if (before := ledger.store.metadata.fixed) not in (None, search.fixed):
            log.warning("the fixed overrides were %s, and earlier results still count", before)
            ledger.store.record_change("overrides", before, search.fixed)
        ledger.store.update(fixed=search.fixed, name=settings["study_name"])
        destination(ledger.store)
        if failure := execute(ledger, run).failure:
            raise UserError(f"{failure}\nFix the cause, then repeat this, with a larger n_trials")
    _conclude(ledger, sweep_dir)


def _conclude(ledger: Ledger, sweep_dir: Path) -> None:
    """Writes optimization_results.yaml in the form of Optuna's sweeper."""
    goal, front = ledger.goal, ledger.front()
    if not front:
        log.warning("%s", why_none(ledger))
        return
    if goal.several:
        values = ([trial.metrics[o.name] for o in goal.objectives] for trial in front)
        pairs = zip(front, values, strict=True)
        found: Any = {"solutions": [{"params": t.params, "values": own} for t, own in pairs]}
        print(*(f"{results(goal, trial)}  Parameters: {trial.params}" for trial in front), sep="\n")
    else:
        found = {"best_params": front[0].params, "best_value": front[0].value}
        print(f"Best value: {front[0].value}\nBest parameters: {front[0].params}")
    sweep_dir.mkdir(parents=True, exist_ok=True)
    OmegaConf.save(OmegaConf.create({"name": "addbo", **found}), sweep_dir / _RESULTS)
    print(f"Study: {ledger.store.folder}")
