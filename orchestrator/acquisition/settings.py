"""The hand-set numbers of the search for the point with the highest acquisition."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Search:
    """Distances are shares of each range."""

    moves_per_axis: int = 16  # that a block tries
    most_moves: int = 64  # of one block
    nearest: float = 0.007  # the least radius of the moves near the base
    furthest: float = 0.37  # and the greatest
    merges: int = 16  # how many different numbers of the blocks' moves are tried together
    crossings: int = 64  # of the base with good points of related studies
    local_steps: int = 4  # of the local search over discrete values
    neighbours: int = 128  # that one such step looks at
    beside: float = 0.01  # how far from the base the second polish starts; the base has no slope
    polish_evaluations: int = 24
    polish_iterations: int = 25  # instead, under linear constraints
    polish_tolerance: float = 1e-4
