"""Follows the user's beliefs of where the best values lie: closely at first, and then ever less.

As in πBO (Hvarfner et al., 2022), the acquisition is multiplied by a power of the belief, and that
power falls as results come in. A belief is also set aside while the results are against it.
"""

import numpy as np

from orchestrator.models.ramps.curves import Curves, Ramp, term_of
from orchestrator.optimizers.auto.policy import Likely
from orchestrator.optimizers.protocol import Request


def _standing(request: Request, settings: Likely) -> dict[int, np.ndarray]:
    """`Space.likely`, without any belief that has been tried and that the best trial breaks."""
    space = request.space
    if not request.done.any():
        return space.likely
    leader = int(np.nanargmin(request.losses))
    ended = request.done | request.failed
    standing = {}
    for axis, region in space.likely.items():
        holds = _holds(region, request.points[:, space.domain.columns([axis])], settings.blur)
        if holds[leader] or holds[ended].sum() < settings.tries:
            standing[axis] = region
    return standing


def pulled(point: np.ndarray, request: Request, settings: Likely) -> np.ndarray:
    """A point of the start-up design, with most values that are not likely drawn anew.

    The first trial that addbo may choose freely follows every belief.
    """
    space = request.space
    rng = request.rng().spawn(2)[1]
    is_first = len(request.points) <= bool(space.defaults)
    point = point.copy()
    for axis, region in _standing(request, settings).items():
        columns = space.domain.columns([axis])
        follows = is_first or rng.random() < settings.followed
        if follows and not _holds(region, point[None, columns], 0)[0]:
            point[columns] = _draw(region, 0 if is_first else settings.blur, rng)
    return point


def _holds(region: np.ndarray, values: np.ndarray, slack: float) -> np.ndarray:
    """(m,): for values (m, columns) of one axis, whether each is within `slack` of the region."""
    if region.dtype == bool:
        return region[values.argmax(1)]
    return ((region[:, 0] - slack <= values) & (values <= region[:, 1] + slack)).any(1)


def _draw(region: np.ndarray, blur: float, rng: np.random.Generator) -> np.ndarray:
    """A single likely value is blurred, since a model learns nothing from one value."""
    if region.dtype == bool:
        return np.arange(len(region)) == rng.choice(np.flatnonzero(region))
    low, high = rng.choice(region)
    return rng.uniform(low, high, 1) if low < high else rng.normal(low, blur, 1)


def penalty(request: Request, settings: Likely) -> Curves | None:
    """Up to a constant, it is the same amount for each value that is not likely."""
    space = request.space
    if not space.likely or len(request.points) % settings.free_every == 0:
        return None
    terms = []
    for axis, region in _standing(request, settings).items():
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
