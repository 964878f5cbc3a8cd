"""The hand-set numbers of early stopping."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Settings:
    # The rule
    least_reports: int = 3  # two give a slope, and three show whether it is levelling off
    warm_up: float = 1 / 12  # of the steps: before that, the best curves often look poor
    steady: float = 0.9  # a curve that keeps this share of its earlier pace is not levelling off
    faster: float = 1.2  # and one with this multiple of it is speeding up

    # The forecast from a curve
    learned_from: int = 200  # of the latest curves
    window: float = 1.15  # reports are averaged over steps within this factor
    doublings: int = 10  # curves are compared over so many doublings of the step, up to the last
    lag: int = 6  # checkpoints, over which a trend is taken
    prior: tuple[float, ...] = (0.0, 0.5, 0.5, 0.0)  # weights: the gap stays, or its trend does
    prior_weight: float = 2  # the prior counts as so many trials
    prior_variance: float = 0.36  # for each doubling of the step that is left
    at_the_end: float = 0.1  # doublings' worth of that: a result need not equal the last report
    extra_freedom: float = 2  # it makes the tails a little lighter than the posterior's
    small_gap: float = 0.25  # the quantile of the gaps to the leader that counts as small
    linear: float = 0.5  # the scale is linear up to this share of a small gap
    least_behind: float = 0.1  # on that scale, so that a stopped trial is not taken for the best

    # Several objectives
    draws: int = 1000  # of a trial's end
    least_results: int = 5  # from which an objective that is not reported can be guessed
    results_per_term: int = 4  # of that guess's regression, at least
    doubt: float = 2.0  # multiplies its spread, since the optimiser seeks out the exceptions


SETTINGS = Settings()  # a study takes these when it is opened, so an ablation may replace them
