"""Follows the user's beliefs of where the best values lie: closely at first, and then ever less.

As in πBO (Hvarfner et al., 2022), the acquisition is multiplied by a power of the belief, and that
power falls as results come in.
"""

import numpy as np

from orchestrator.models.ramps.curves import Curves, Ramp, term_of
from orchestrator.optimizers.auto.policy import Likely
from orchestrator.optimizers.protocol import Request


def pulled(point: np.ndarray, request: Request, settings: Likely) -> np.ndarray:
    """A point of the start-up design, with most values that are not likely drawn anew.

    The first trial that addbo may choose freely follows every belief.
    """
    space = request.space
    rng = request.rng().spawn(2)[1]
    is_first = len(request.points) <= bool(space.defaults)
    point = point.copy()
    for axis, region in space.likely.items():
        columns = space.domain.columns([axis])
        follows = is_first or rng.random() < settings.followed
        if follows and not _holds(region, point[columns]):
            point[columns] = _draw(region, 0 if is_first else settings.blur, rng)
    return point


def _holds(region: np.ndarray, values: np.ndarray) -> bool:
    if region.dtype == bool:
        return bool(region[values.argmax()])
    return bool(((region[:, 0] <= values) & (values <= region[:, 1])).any())


def _draw(region: np.ndarray, blur: float, rng: np.random.Generator) -> np.ndarray:
    """A single likely value is blurred, since a model learns nothing from one value."""
    if region.dtype == bool:
        return np.arange(len(region)) == rng.choice(np.flatnonzero(region))
    low, high = rng.choice(region)
    return rng.uniform(low, high, 1) if low < high else rng.normal(low, blur, 1)


def penalty(request: Request, settings: Likely) -> Curves | None:
    """Up to a constant, it is the same amount for each value that is not likely."""
    space = request.space
    if not space.likely:
        return None
    terms = []
    for axis, region in space.likely.items():
        columns = space.domain.columns([axis])
        edge = settings.edge if space.domain.smooth[columns[0]] else 1e-3
        terms += [term_of(*ramps) for ramps in _plateaus(region, columns, edge)]
    strength = (settings.fading / max(request.done.sum(), 1)) ** 2
    return Curves.single(terms, np.full(len(terms), -strength))


def _plateaus(region: np.ndarray, columns: list[int], edge: float) -> list[list[Ramp]]:
    """Products of ramps that are 1 in the region, and fall to 0 within `edge` of it."""
    if region.dtype == bool:
        return [[(column, 0.5, edge)] for column in np.array(columns)[region]]
    (column,) = columns
    return [
        [(column, low - edge / 2, edge), (column, high + edge / 2, -edge)] for low, high in region
    ]
