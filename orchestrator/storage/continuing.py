"""Begins a study or continues it, with any change to its space or its limits."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

from orchestrator.errors import UserError
from orchestrator.optimizers import Auto, registry
from orchestrator.optimizers.protocol import Optimizer
from orchestrator.optimizers.suggest import State
from orchestrator.problem import Problem
from orchestrator.space.edits import edits
from orchestrator.storage.database import FILE_NAME
from orchestrator.storage.ledger import Ledger
from orchestrator.storage.locks import is_running_elsewhere, lock
from orchestrator.storage.metadata import Identity, differences, with_former_default
from orchestrator.storage.store import Store

_FREE = "space", "constraints", "outcome_constraints"  # of an identity: these may change
log = logging.getLogger("addbo")


def begin(
    wanted: Identity, optimizer: Optimizer, folder: Path | None, config: Any = None
) -> Ledger:
    source = registry.folder_of(optimizer)
    ledger = Ledger(
        Store(folder)
        if folder and (folder / FILE_NAME).exists()
        else _new(wanted, optimizer, folder, config)
    )
    stored = ledger.identity
    if stored.optimizer == with_former_default(wanted.optimizer) != wanted.optimizer:
        wanted, optimizer = replace(wanted, optimizer=stored.optimizer), ledger.optimizer
    if stored.optimizer["name"] == wanted.optimizer["name"]:  # it may have gained settings
        again = registry.build(stored.optimizer | {"name": type(optimizer)})
        stored = replace(stored, optimizer=registry.describe(again))
    old, new = ({k: v for k, v in own.spec().items() if k not in _FREE} for own in (stored, wanted))
    if found := list(differences(old, new)):
        listed = "; ".join(f"{key} is {a!r:.80}, not {b!r:.80}" for key, a, b in found[:5])
        raise UserError(f"{folder} holds a different study: its {listed}. Use another folder")
    ledger.optimizer = optimizer
    change(ledger, wanted.problem)
    if source != ledger.store.metadata.optimizer_folder:
        ledger.store.update(optimizer_folder=source)
    return ledger


def _new(wanted: Identity, optimizer: Optimizer, folder: Path | None, config: Any) -> Store:
    store = Store.create(wanted, config=config, optimizer_folder=registry.folder_of(optimizer))
    store.save_state(State.first(optimizer, wanted.problem.space, wanted.seed))
    if folder is None:
        return store
    with lock(folder, "ask"):
        if not (folder / FILE_NAME).exists():
            if (folder / "trials").exists():
                raise UserError(f"a study would overwrite {folder}/trials. Use another folder")
            store.save_as(folder)
    return Store(folder)


def change(ledger: Ledger, wanted: Problem) -> list[str]:
    """Gives the study that space and those limits, and says what has changed."""
    store = ledger.store
    if not _differences(ledger, wanted):
        return []
    if not ledger.space.parameters.keys() & wanted.space.parameters.keys():
        where = store.folder or "this"
        raise UserError(f"{where} holds a different study, with none of these parameters")
    if store.folder and is_running_elsewhere(store.folder):
        raise UserError(f"another process is running {store.folder}. Stop it to change the space")
    with ledger.turn():
        said, identity = _differences(ledger, wanted), ledger.identity
        Identity.checked(wanted, ledger.optimizer, identity.seed)
        _check_metrics(ledger, wanted)
        after = replace(wanted, earlier=(*ledger.problem.earlier, ledger.space))
        reruns = [t for t in ledger.trials() if t.status == "pending" and t.owner == "runner"]
        state = ledger.state()  # `auto` follows parameters by name; any other starts afresh
        if not isinstance(ledger.optimizer, Auto) or ledger.optimizer.groups != "learn":
            state = State.first(ledger.optimizer, wanted.space, identity.seed)
        with store.transaction():
            store.save_identity(replace(identity, problem=wanted))
            store.save_state(state.within(wanted.space))
            for trial in reruns:
                store.move(trial.id, wanted.space.completed({}, after.view(trial)))
            said += _keep_what_fits(store, wanted)
            for sentence in said:
                store.record_edit(sentence)
    ledger.trials()
    more = f"\n  and {len(said) - 20} more" * (len(said) > 20)
    log.warning(
        "the study has changed, and keeps its trials:\n  %s%s", "\n  ".join(said[:20]), more
    )
    return said


def _differences(ledger: Ledger, wanted: Problem) -> list[str]:
    ledger.trials()
    old, new = list(ledger.goal.constraints), list(wanted.goal.constraints)
    limits = [f"changed the outcome constraints from {old} to {new}"] * (old != new)
    return [*edits(ledger.space, wanted.space), *limits]


def _check_metrics(ledger: Ledger, wanted: Problem) -> None:
    for name in wanted.goal.outcomes.keys() - ledger.goal.outcomes.keys():
        for trial in (t for t in ledger.trials() if t.status == "done" and name not in t.metrics):
            if trial.outdated:
                continue
            raise UserError(
                f"a limit on {name!r} cannot be added, since trial {trial.id} did not return it. "
                "Use another folder"
            )


def _keep_what_fits(store: Store, wanted: Problem) -> list[str]:
    """Of the queue. It also brings a stored config up to date, for `resume`."""
    metadata, kept, said = store.metadata, [], []
    for entry in metadata.queue:
        try:
            wanted.space.completed(entry, wanted.space.defaults)
            kept.append(entry)
        except UserError as error:
            said.append(f"dropped {entry!r:.100} from the queue: {error}")
    if (config := metadata.config) and "space" in config["task"]:
        old, space = config["task"]["space"], wanted.space.spec()
        for name in space.keys() & old.keys():
            space[name] |= {key: old[name][key] for key in ("arg", "written") if key in old[name]}
        config["task"] |= {"space": space, "constraints": wanted.space.constraints}
    store.update(queue=kept, config=config)
    return said
