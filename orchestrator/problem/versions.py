"""Which version of the objective a result measured, and whether it counts today."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from orchestrator.trial import Status, Trial


@dataclass(frozen=True, kw_only=True)
class Version:
    """The objective as it once was, or whatever one source of imported results measured."""

    number: int = 0
    family: int = 0  # shared by the versions that have proved to agree
    is_current: bool = False
    refuted: bool = False  # reruns of its leaders gave other results
    label: str | None = None  # the user's name for it
    parts: Mapping[str, str] | None = None  # digests of what defines it, if that is known
    source: str | None = None  # where its results were imported from


@dataclass(frozen=True)
class Versions:
    """All the versions that a study has results of."""

    every: tuple[Version, ...] = (Version(is_current=True),)  # by number

    @cached_property
    def current(self) -> Version:
        return next(version for version in self.every if version.is_current)

    @cached_property
    def _families_run_here(self) -> set[int]:
        return {version.family for version in self.every if version.source is None}

    def of(self, trial: Trial) -> Version:
        return self.every[trial.objective_version]

    def agrees(self, number: int) -> bool:
        """Whether that version is today's, or has proved to give the same results."""
        return self.every[number].family == self.current.family

    def undecided(self) -> list[int]:
        """The families that have proved neither to agree nor to differ, the latest first."""
        families = []
        for version in reversed(self.every):
            is_decided = version.refuted or self.agrees(version.number)
            if not is_decided and version.family not in families:
                families.append(version.family)
        return families

    def is_outdated(self, trial: Trial) -> bool:
        """Whether the trial's result no longer counts.

        An import counts until it is refuted, and an earlier version once it has proved to agree.
        A failure under an earlier version never counts: the edit may have mended just that.
        """
        version = self.of(trial)
        if self.agrees(version.number):
            is_earlier_version = not version.is_current and not version.source
            return is_earlier_version and trial.status == Status.FAILED
        return version.refuted or version.family in self._families_run_here

    def marked(self, trial: Trial) -> Trial:
        """The trial with its fields `outdated` and `imported` filled in."""
        if len(self.every) == 1:
            return trial
        imported = self.of(trial).source is not None
        return replace(trial, outdated=self.is_outdated(trial), imported=imported)
