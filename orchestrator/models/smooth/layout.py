"""How the model sees the unit cube."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True)
class Layout:
    """Each group's columns lie side by side, and hold u = scale · (x − centre)."""

    order: np.ndarray  # the cube's columns, group by group
    starts: np.ndarray  # group g has the places from starts[g] to starts[g + 1] in that order
    axis_of: np.ndarray  # for each column of the cube, as are the next two
    centre: np.ndarray
    scale: np.ndarray

    @classmethod
    def of(cls, groups: list[list[int]], axis_of: np.ndarray) -> "Layout":
        """For groups of columns. A range spans 2, and a change of option moves by 1."""
        sizes = [len(group) for group in groups]
        width = np.bincount(axis_of)[axis_of]  # the number of columns in each column's axis
        return cls(
            order=np.concatenate(groups),
            starts=np.cumsum([0, *sizes]),
            axis_of=axis_of,
            centre=1 / np.maximum(width, 2),
            scale=np.where(width > 1, 0.5**0.5, 2),
        )

    def centred(self, X: np.ndarray) -> np.ndarray:
        return (self.scale * (X - self.centre))[..., self.order]

    def columns(self, group: int) -> np.ndarray:
        return self.order[self.starts[group] : self.starts[group + 1]]

    @cached_property
    def ordered_axes(self) -> np.ndarray:
        """The axis of each column of U."""
        return self.axis_of[self.order]

    @cached_property
    def place_of(self) -> np.ndarray:
        """For each column of the cube, its column in U."""
        return np.argsort(self.order)

    @cached_property
    def group_of(self) -> np.ndarray:
        """For each column of the cube."""
        return self.starts.searchsorted(self.place_of, side="right") - 1
