"""Notices when the best trials press against a bound."""

from collections.abc import Iterator

import numpy as np

from orchestrator.engine.snapshot import Snapshot
from orchestrator.space.columns import offset_of
from orchestrator.space.magnitudes import origin_of
from orchestrator.space.parameters import Choice, Float, Int, count, level, with_unit

_BEST, _PRESSING, _NEAR = 5, 4, 0.03  # of the best trials, so many within this share of the range
_LATEST = 300  # results that are looked at, beside the best
_EVIDENCE = 2.5  # standard errors, by which being nearer the bound must go with better results


def _wider(parameter: Float | Int, side: int) -> list[float] | None:
    """Twice as wide. None at a bound that is probably natural: 0, a count of 1, or a share of 1."""
    low, high, whole = parameter.low, parameter.high, isinstance(parameter, Int)
    natural = [low == 0 or (whole and low == 1), high == 0 or (not whole and high == 1)]
    if natural[side]:
        return None
    if origin_of(parameter):  # its bounds differ only in their last digits
        return [low, 2 * high - low] if side else [2 * low - high, high]
    if side:
        end = high * min(high / low, 10) if parameter.log else 2 * high - low
        end = min(end, 1) if 0.5 < high < 1 else end
    else:
        end = low / min(high / low, 10) if parameter.log else 2 * low - high
        end = max(end, 1 if whole else low / 10) if low > 0 else end
    end = round(end) if whole else float(f"{end:.3g}")
    end = max(round(end / step), 1) * step if parameter.unit and (step := parameter.step) else end
    return [low, end] if side else [end, high]


def _written(parameter: Float | Int, bound: float) -> str:
    keeps_digits = parameter.unit or isinstance(parameter, Int) or origin_of(parameter)
    return with_unit(parameter, bound) if keeps_digits else f"{bound:g}"


def pressed(snapshot: Snapshot) -> Iterator[str]:
    """A sentence for each such bound. Being there must go with good results."""
    done = [trial for trial in snapshot.trials if trial.feasible]
    if len(done) < 2 * _BEST or snapshot.goal.several:
        return
    loss = snapshot.goal.objectives[0].loss
    ranked = sorted(done, key=lambda trial: loss(trial.value or 0.0))
    shown = {trial.id for trial in (*done[: _LATEST // 2], *done[-_LATEST // 2 :], *ranked[:_BEST])}
    views = [snapshot.problem.view(trial) for trial in ranked if trial.id in shown]
    for name, parameter in snapshot.space.axes.items():
        if isinstance(parameter, Choice) or (levels := count(parameter) or np.inf) < 4:
            continue
        last = parameter.high if levels == np.inf else level(parameter, int(levels) - 1)
        values = np.array([offset_of(parameter, view.get(name)) for view in views])
        ends = np.array([offset_of(parameter, end) for end in (parameter.low, last)])
        is_log = parameter.log and not origin_of(parameter)
        with np.errstate(all="ignore"):
            values, ends = (np.log(values), np.log(ends)) if is_log else (values / 2, ends / 2)
        for side, end in enumerate(ends):
            away = np.abs(values - end) / np.ptp(ends)
            if (away[:_BEST] <= _NEAR).sum() >= _PRESSING and away[0] <= _NEAR:
                away = away[~np.isnan(away)]
                trend = np.corrcoef(away, np.arange(len(away)))[0, 1] if np.ptp(away) else 0
                if trend * len(away) ** 0.5 > _EVIDENCE and (wider := _wider(parameter, side)):
                    which = ("lower", "upper")[side]
                    advice = "Try [{}, {}]".format(*(_written(parameter, e) for e in wider))
                    yield f"the best trials press against the {which} bound of {name}. {advice}"
