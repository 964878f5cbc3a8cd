"""Divides a command into what a trial's workloads share, and what each has for itself."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path

from orchestrator.errors import UserError
from orchestrator.execution.commands.command import Call, Command, Words
from orchestrator.execution.commands.template import WORKLOAD, WORKLOAD_DIR
from orchestrator.execution.folders import WORKLOADS, workload_folder
from orchestrator.trial import Trial

# In a trial's own `command.sh`, this stands between the set-up and the tear-down.
_EACH = f'for script in "$0"/{WORKLOADS}/*/command.sh; do sh "$script"; done'


@dataclass(frozen=True)
class Division:
    """A set-up, a tear-down, a variable or a template is a workload's own if it names that."""

    whole: Command

    def _names(self, texts: Words) -> set[str]:
        return self.whole.names_reaching(texts)

    def _is_own(self, texts: Words) -> bool:
        return bool(self._names(texts) & {WORKLOAD, WORKLOAD_DIR})

    def _commands(self, commands: Sequence[Words], *, own: bool) -> list[Words]:
        return [words for words in commands if self._is_own(words) == own]

    def _texts(self, texts: Mapping[str, str], *, own: bool) -> dict[str, str]:
        return {name: text for name, text in texts.items() if self._is_own([text]) == own}

    @cached_property
    def shared(self) -> Command:
        whole = self.whole
        return replace(
            whole,
            arguments=["sh", "-c", _EACH, "{trial_dir}"],
            setup=self._commands(whole.setup, own=False),
            teardown=self._commands(whole.teardown, own=False),
            environment=self._texts(whole.environment, own=False),
            files=self._texts(whole.files, own=False),
        )

    @cached_property
    def own(self) -> Command:
        whole = self.whole
        return replace(
            whole,
            setup=self._commands(whole.setup, own=True),
            teardown=self._commands(whole.teardown, own=True),
            files=self._texts(whole.files, own=True),
        )

    @property
    def shares_a_set_up(self) -> bool:
        """If so, all of a trial's workloads must run on one machine."""
        return bool(self.shared.setup or self.shared.teardown)

    def _own_texts(self) -> list[str]:
        """Those that decide what a workload's run measures."""
        own = self.own
        return [*own.arguments, *chain(*own.setup), *own.environment.values(), *own.files.values()]

    def check(self, at_once: int) -> None:
        """Refuses a command that could not run each workload as it was written."""
        whole = self.whole
        if WORKLOAD in whole.templates.parameters:
            raise UserError("with task.workloads, no parameter can be named `workload`")
        names = self._names(self._own_texts())
        if WORKLOAD not in names:
            raise UserError(
                "the command cannot tell the workloads apart. "
                "Put {workload} in task.command, task.env or a template"
            )
        if list(whole.setup) != [*self.shared.setup, *self.own.setup]:
            raise UserError(
                "in task.setup, the commands that name the workload run once for each, "
                "so they must come after those that run once for the trial"
            )
        if list(whole.teardown) != [*self.own.teardown, *self.shared.teardown]:
            raise UserError(
                "in task.teardown, the commands that name the workload run once for each, "
                "so they must come before those that run once for the trial"
            )
        if at_once > 1 and self.shares_a_set_up and self.own.files and WORKLOAD_DIR not in names:
            name = next(iter(self.own.files))
            raise UserError(
                f"workloads that run at once cannot share {name}, which differs between them. "
                f"Give the program {{workload_dir}}/{name}"
            )

    def script(self, trial: Trial, folder: Path, workloads: Sequence[str]) -> "Script":
        """What the trial runs if it has that folder, and takes those workloads in turn."""
        shared = self.shared.call(trial, folder)
        texts = [str(replace(shared, arguments=[], teardown=[]))]
        files, given = dict(shared.files), shared.environment
        needs_folder = WORKLOAD_DIR in self._names(self._own_texts())
        for workload in workloads:
            place = workload_folder(folder, workload)
            call = self.own.call(replace(trial, workload=workload), folder, place)
            if needs_folder:
                texts.append(shlex.join(["mkdir", "-p", str(place)]))
            own = {name: call.environment[name] for name in call.environment if name not in given}
            texts.append(str(replace(call, environment=own).copying_files(place, folder)))
            for name, text in call.files.items():
                files[f"{place.relative_to(folder)}/{name}"] = text
        texts.append(str(Call([], [], shared.teardown, {}, {})))
        return Script("\n".join(filter(None, texts)), files)


@dataclass(frozen=True)
class Script:
    """A trial as a user would run it by hand."""

    text: str  # for a shell
    files: dict[str, str]  # by their names in the trial's folder
