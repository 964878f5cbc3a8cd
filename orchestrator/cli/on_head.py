"""`python -m orchestrator.cli.on_head VERSION run|pack FOLDER`: what a submitted job does."""

import base64
import os
import shutil
import sys
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from orchestrator.cli import guarded_main, running
from orchestrator.cli.jobs import PACKED, PAYLOAD
from orchestrator.errors import UserError
from orchestrator.integrations.hydra.plans import make_plan
from orchestrator.integrations.hydra.sweeps import stored_configs
from orchestrator.secrecy import variables
from orchestrator.storage import archive
from orchestrator.storage.copies import copy_studies
from orchestrator.storage.sweep import LIST_NAME, is_sweep


def _run(folder: Path) -> None:
    variables.adopt(os.environ[variables.PARCEL])
    sent = Path(import_module(PAYLOAD).__path__[0], "studies")
    copy_studies(sent, folder)
    if is_sweep(sent):
        shutil.copy(sent / LIST_NAME, folder)
    plans = []
    for config in (config for config in stored_configs(sent) if config["ray"]["mode"] == "job"):
        if "root" in config["task"] and config["ray"]["upload"]:
            config["task"]["root"] = "."  # Ray has put the user's files here
        config["out"] = str(folder / Path(config["out"]).relative_to(sent))
        config["ray"] = {"mode": "cluster", "pack": config["ray"]["pack"], "upload": False}
        config["mlflow"] |= {"enabled": False, "uri": None}  # the submitter syncs it, on `fetch`
        plans.append(make_plan(config | {"warm_start": None}))
    running.carry_out(folder, plans, sweep=is_sweep(folder))


def _pack(folder: Path) -> None:
    with TemporaryDirectory() as scratch:
        copy_studies(folder, Path(scratch), files=True)
        print(PACKED + base64.b64encode(archive.pack(Path(scratch))).decode())


def main(arguments: list[str]) -> int:
    theirs, action, folder = arguments
    if theirs != version("addbo"):
        raise UserError(
            f"the cluster has addbo {version('addbo')}, and the submitter {theirs}. "
            "Install the same version on both"
        )
    {"run": _run, "pack": _pack}[action](Path(folder).expanduser().resolve())
    return 0


if __name__ == "__main__":
    sys.exit(guarded_main(main, sys.argv[1:]))
