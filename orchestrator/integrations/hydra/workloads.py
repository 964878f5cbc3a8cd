"""How a tuned app's jobs learn which workload they run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hydra.core.override_parser.types import Override

from orchestrator.config.patterns import workload_names
from orchestrator.errors import UserError
from orchestrator.integrations.hydra.overrides import override, text_of
from orchestrator.problem.workloads import Workloads
from orchestrator.space.parameters import as_text

USUAL_KEY = "workload"


def workloads_in(settings: Mapping[str, Any]) -> Workloads | None:
    given = settings["workloads"]
    if given is None and settings["workload_key"]:
        raise UserError("workload_key needs `workloads`")
    names = None if given is None else workload_names(given, Path.cwd(), "workloads")
    return Workloads.of(names, settings["aggregate"], settings["each"])


@dataclass(frozen=True)
class WorkloadKey:
    """The key of the app's config that a job's workload fills."""

    key: str  # with a `+` if it is to be added
    values: dict[str, Any]  # by name. A workload that was given as a number stays one

    @classmethod
    def of(cls, key: str, workloads: Workloads, settings: Mapping[str, Any]) -> "WorkloadKey":
        given = settings["workloads"]
        entries = given if isinstance(given, list) else [given]
        numbers = {as_text(entry): entry for entry in entries if isinstance(entry, int | float)}
        return cls(key, {name: numbers.get(name, name) for name in workloads.names})

    @property
    def options(self) -> list[str]:
        """Each workload as an override has it."""
        return list(map(text_of, self.values.values()))

    def override(self, workload: str) -> str:
        return override(self.key, self.values[workload])

    def check_free(self, given: Sequence[Override]) -> None:
        for other in given:
            if other.get_key_element().lstrip("+~") == self.key.lstrip("+"):
                raise UserError(
                    f"each job's workload fills {self.key}, so {other.input_line!r} cannot set it"
                )
