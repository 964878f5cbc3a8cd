"""Decides how much to fit: nothing, the hyperparameters, or the prior and the groups too."""

from dataclasses import replace

import numpy as np

from orchestrator.models import sensitivity
from orchestrator.models.groups import Grouping, each_alone
from orchestrator.models.protocol import Data, Effort, FanOut, Prior, State
from orchestrator.models.smooth.fitter import Fitter
from orchestrator.models.smooth.fitting import Sample
from orchestrator.models.smooth.hyper import Hyper
from orchestrator.models.smooth.memory import Memory
from orchestrator.models.smooth.model import SmoothModel
from orchestrator.models.smooth.revision import revise
from orchestrator.models.smooth.settings import Settings
from orchestrator.models.trend import SeenTrend
from orchestrator.models.units import Units, relative_gaps


def fit(
    data: Data,
    prior: Prior,
    state: State,
    *,
    settings: Settings,
    effort: Effort,
    rng: np.random.Generator,
    fan_out: FanOut,
) -> SmoothModel:
    if prior.trend:
        settings = replace(settings, priors=settings.priors.beside(prior.trend))
    memory = Memory.load(state.memory, data.names, settings.priors)
    fitter = Fitter(data, _sample(data, prior, memory, settings), settings, fan_out)
    groups = state.groups
    if effort is Effort.LEARN:
        return _learn(fitter, fitter.model(groups, memory), prior.grouping, rng)

    if memory.hyper and effort is Effort.TUNE:
        hyper = fitter.warm_fit(groups, memory.hyper)
    elif memory.hyper:
        hyper = memory.hyper
    elif prior.binary:  # failures mostly come from a few parameters
        hyper = fitter.cold_fit(groups, fitter.sample, sparse=True)
    else:  # without a fit, nothing speaks for the state's groups
        groups = each_alone(data.domain.axes)
        sample = fitter.sample.thinned(settings.schedule.quick_sample)
        hyper = fitter.cold_fit(groups, sample, sparse=False)
    return fitter.model(groups, replace(memory, hyper=hyper))


def _learn(
    fitter: Fitter, model: SmoothModel, grouping: Grouping, rng: np.random.Generator
) -> SmoothModel:
    """The model, after any fit or revision that is due."""
    schedule = fitter.settings.schedule
    results = fitter.data.total
    memory = model.memory
    if memory.hyper is None:
        return _revised(fitter, model, grouping, rng)

    # After a great surprise, a fit that starts from the last one would go astray.
    is_refuted = model.log_likelihood < schedule.refuted * len(model.y)
    if is_refuted:
        hyper = fitter.cold_fit(model.groups, fitter.sample, sparse=model.hyper.sparse)
        model = fitter.model(model.groups, replace(memory, hyper=hyper))

    due = max(memory.revised + schedule.revise_gap, schedule.revise_growth * memory.revised)
    if results >= due:
        return _revised(fitter, model, grouping, rng)
    if is_refuted or results >= schedule.refit_growth * memory.fitted:
        hyper = fitter.warm_fit(model.groups, model.hyper)
        return fitter.model(model.groups, replace(memory, hyper=hyper, fitted=results))
    return model


def _revised(
    fitter: Fitter, model: SmoothModel, grouping: Grouping, rng: np.random.Generator
) -> SmoothModel:
    model = revise(fitter, model, grouping, rng)
    best = model.X[model.fitted.argmin()]
    share = sensitivity.additive_share(model, best, fitter.data.domain)
    return replace(model, memory=replace(model.memory, share=share))


def _sample(data: Data, prior: Prior, memory: Memory, settings: Settings) -> Sample:
    gaps = relative_gaps(data.losses)
    least_noise = settings.binary_noise if prior.binary else settings.priors.noise.least
    if data.errors is not None and gaps.any():
        hyper = memory.hyper or Hyper.centre(settings.priors, data.domain.axes, sparse=False)
        measured = _measured_noise(data.losses, data.errors, hyper.warp(gaps).y)
        least_noise = float(np.clip(np.log(measured + 1e-300), least_noise, 0))
    trend = SeenTrend.of(prior.trend, data.X) if prior.trend else None
    return Sample(data.X, gaps, least_noise, trend)


def _measured_noise(losses: np.ndarray, errors: np.ndarray, y: np.ndarray) -> float:
    """A variance of y that the noise surely has: half of what the trials' repeats suggest."""
    units = Units.of(y, losses)
    low = np.interp(losses - errors, units.losses, units.y)
    high = np.interp(losses + errors, units.losses, units.y)
    variances = np.square((high - low) / 2)[~np.isnan(errors)]
    return np.median(variances) / 2 if len(variances) else 0.0
