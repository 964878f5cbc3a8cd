"""Makes plans of the jobs of a multirun, and gives each study its folder in the sweep."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from orchestrator.config.stored import Config
from orchestrator.errors import UserError
from orchestrator.integrations.hydra.plans import make_plan, new_folder
from orchestrator.launch.plan import Plan
from orchestrator.secrecy import variables
from orchestrator.storage.locks import claim
from orchestrator.storage.sweep import Sweep


@dataclass(frozen=True)
class SweepJob:
    overrides: Sequence[str]
    config: Config

    def values(self) -> dict[str, str]:
        """The text of each override, by its key."""
        values = {}
        for override in self.overrides:
            key, _, text = override.lstrip("+~").partition("=")
            values[key] = text
        return values


def plan_sweep(jobs: Sequence[SweepJob]) -> tuple[Path, list[Plan]]:
    """The sweep's folder, and a plan for each job. All are checked before anything is made.

    Two jobs may describe the same study, and their plans then have the same folder.
    """
    if not jobs:
        raise UserError("the sweep is empty: one of its ranges has no values")
    first = jobs[0].config
    for key in ("out", "ray"):
        if any(job.config[key] != first[key] for job in jobs):
            raise UserError(f"{key} cannot be swept: a sweep has one folder, and one Ray")
    plans = [make_plan(job.config | {"out": first["out"] or "."}) for job in jobs]
    folder = plans[0].out if first["out"] else new_folder()
    with claim(folder):
        return folder, _placed(Sweep(folder), jobs, plans)


def _swept_keys(jobs: Sequence[SweepJob]) -> list[str]:
    first, *others = [job.values() for job in jobs]
    return [key for key in first if any(other.get(key) != first[key] for other in others)]


def _placed(sweep: Sweep, jobs: Sequence[SweepJob], plans: Sequence[Plan]) -> list[Plan]:
    """Adds the new studies to the sweep's list, and finds the folders of the others."""
    existing = set(sweep.studies)
    swept = _swept_keys(jobs)
    sweep.keys = list(dict.fromkeys(sweep.keys + swept))
    placed = []
    for job, plan in zip(jobs, plans, strict=True):
        values = job.values()
        labels = {key: variables.censored(values[key]) for key in swept}
        placed.append(plan.placed_in(sweep.place(plan.identity.spec(), plan.config, labels)))
    sweep.save()
    if existing:
        names = {plan.out.name for plan in placed}
        counts = f"{len(names - existing)} new studies, and {len(names & existing)} that exist"
        print(counts, file=sys.stderr)
    return placed
