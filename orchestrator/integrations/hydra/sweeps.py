"""From the jobs of a multirun, or from a stored folder, to plans."""

import logging
import sys
import zlib
from collections.abc import Sequence
from pathlib import Path

from orchestrator.engine.engine import Engine
from orchestrator.errors import UserError
from orchestrator.integrations.hydra.compose import Config, overridden
from orchestrator.integrations.hydra.plans import make_plan, new_folder
from orchestrator.launch.plan import Plan
from orchestrator.optimizers import registry
from orchestrator.secrecy import variables
from orchestrator.storage.database import FILE_NAME
from orchestrator.storage.locks import claim
from orchestrator.storage.sweep import Sweep, is_sweep

log = logging.getLogger("addbo")


def plan_sweep(jobs: Sequence[tuple[Sequence[str], Config]]) -> tuple[Path, list[Plan]]:
    """Each job is its overrides and its config. All are checked before anything is made.

    There is one plan for each job, so two plans may have the same folder.
    """
    if not jobs:
        raise UserError("the sweep is empty: one of its ranges has no values")
    for key in ("out", "ray"):
        if any(config[key] != jobs[0][1][key] for _, config in jobs):
            raise UserError(f"{key} cannot be swept: a sweep has one folder, and one Ray")
    plans = [make_plan(config | {"out": config["out"] or "."}) for _, config in jobs]
    folder = plans[0].out if jobs[0][1]["out"] else new_folder()
    given = [dict(word.lstrip("+~").partition("=")[::2] for word in words) for words, _ in jobs]
    swept = [key for key in given[0] if any(values.get(key) != given[0][key] for values in given)]
    placed = []
    with claim(folder):
        sweep = Sweep(folder)
        before = set(sweep.studies)
        sweep.keys = list(dict.fromkeys(sweep.keys + swept))
        for plan, values in zip(plans, given, strict=True):
            named = {key: variables.censored(values[key]) for key in swept}
            out = sweep.place(plan.identity.spec(), plan.config, named)
            placed.append(plan.placed_in(out))
        sweep.save()
    if before:
        names = {plan.out.name for plan in placed}
        new, old = len(names - before), len(names & before)
        print(f"{new} new studies, and {old} that exist", file=sys.stderr)
    return folder, placed


def stored_configs(folder: Path) -> list[Config]:
    """Of a study, or of a sweep's studies, with `out` set to where each now is."""
    firsts = {folder: None}
    if is_sweep(folder):
        firsts = {folder / name: study["config"] for name, study in Sweep(folder).studies.items()}
    configs = []
    for out, config in firsts.items():
        if config is None or (out / FILE_NAME).exists():
            config = (metadata := Engine.open(out).store.metadata).config
            registry.look_in(metadata.optimizer_folder)
        if config is None:
            how = (
                "`Study.optimize`"
                if metadata.fixed is None
                else f"the app's command and hydra.sweeper.out={out}"
            )
            raise UserError(f"{out} was not made by `addbo run`: continue it with {how}")
        configs.append(config | {"out": str(out)})
    return configs


def _checksums(file: Path) -> list[int]:
    """Before format 3, that of the whole file was stored."""
    return [variables.checksum(file), zlib.crc32(file.read_bytes())]


def plan_resume(folder: Path, overrides: Sequence[str]) -> list[Plan]:
    if any(word.startswith("out=") for word in overrides):
        raise UserError("`resume` cannot change `out`. To move a study, move its folder")
    if is_sweep(folder) and any(word.startswith(("seed=", "optimizer")) for word in overrides):
        raise UserError(f"to add studies to a sweep, use: addbo run -m ... out={folder}")
    configs = stored_configs(folder)
    if source := configs[-1].get("source"):
        variables.recall(configs[-1])
        file = Path(source["file"])
        if file.exists() and source["crc32"] not in _checksums(file):
            log.warning("%s has changed. To use it, `addbo run` it with out=%s", file, folder)
    return [make_plan(overridden(config, overrides)) for config in configs]
