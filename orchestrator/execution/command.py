"""An objective that is a program."""

import json
import os
import re
import shutil
from collections.abc import Collection
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from orchestrator.errors import UserError, unknown
from orchestrator.execution.process import STDOUT, TrialFailure, last_lines
from orchestrator.space.parameters import as_text
from orchestrator.trial import Trial

_OWN_FIELDS = ("trial_id", "trial_dir", "params_file")


@dataclass(frozen=True)
class Command:
    """Arguments in which `{name}` stands for a parameter, and `{{name}}` for that text itself."""

    arguments: tuple[str, ...]
    names: Collection[str]  # of the parameters, and of the vectors' entries

    def _pattern(self) -> re.Pattern[str]:
        names = "|".join(re.escape(name) for name in (*self.names, *_OWN_FIELDS))
        return re.compile(rf"\{{(\{{\w+\}})\}}|\{{({names})\}}")

    def check(self, root: Path) -> None:
        for argument in self.arguments:
            for text in re.findall(r"(?<!\$)\{([^{}]+)\}", self._pattern().sub("", argument)):
                known, name = (*self.names, *_OWN_FIELDS), re.split("[:!]", text)[0]
                if name in known:
                    raise UserError(
                        f"task.command: write {{{name}}}, with no format, not {{{text}}}"
                    )
                if re.fullmatch(r"[^\W\d][\w.\[\]-]*", text) or get_close_matches(
                    text, known, 1, 0.85
                ):
                    raise unknown("name in task.command", text, known)
        program = self.arguments[0]
        if "{" not in program and not shutil.which(root / program if "/" in program else program):
            if (root / program).is_file():
                advice = "run chmod +x on it" if "/" in program else f"write ./{program}"
                raise UserError(f"task.command: cannot run {program}: {advice}")
            raise UserError(f"task.command: there is no program {program} (looked from {root})")

    def filled(self, trial: Trial, folder: Path) -> list[str]:
        params_file = folder / "params.json"
        params_file.write_text(trial.params_json)
        values: dict[str, Any] = {"trial_id": trial.id, "trial_dir": os.fspath(folder)}
        values["params_file"] = os.fspath(params_file)
        for name, value in json.loads(trial.params_json).items():
            values[name] = value
            if isinstance(value, list):
                values.update((f"{name}[{i}]", entry) for i, entry in enumerate(value))
        pattern = self._pattern()
        return [
            pattern.sub(lambda match: match[1] or as_text(values[match[2]]), argument)
            for argument in self.arguments  # one that names an absent parameter is left out
            if all(match[1] or match[2] in values for match in pattern.finditer(argument))
        ]

    def result(self, folder: Path) -> Any:
        lines = last_lines(folder / STDOUT, 2**20)
        if not lines:
            raise TrialFailure("it printed nothing: its last line must be a number or JSON")
        return read_result(lines[-1])


def read_result(text: str) -> Any:
    try:
        return json.loads(text) if text.lstrip().startswith(("{", "[")) else float(text)
    except ValueError:
        raise TrialFailure(f"expected a number or a JSON object, not {text!r:.200}") from None
