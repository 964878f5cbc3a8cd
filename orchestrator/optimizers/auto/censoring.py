"""Learns from trials that were cut short, whose losses are only known to be at least so much."""

from dataclasses import replace

import numpy as np
import scipy

from orchestrator.models.protocol import Data, Model
from orchestrator.models.units import Units


def with_expected_losses(data: Data, is_censored: np.ndarray, model: Model) -> Data:
    """Each bound gives way to what the other results predict there, given that it is no less.

    That is the mean of a truncated normal distribution (Schmee and Hahn, 1979). `model` has been
    fitted to the data with the bounds as they are.
    """
    errors, sigma = model.leave_one_out()
    z = errors / sigma  # how far the bound lies above the prediction
    hazard = np.sqrt(2 / np.pi) / scipy.special.erfcx(z / np.sqrt(2))
    expected = np.minimum(model.y + sigma * (hazard - z), model.y.max() + 1)
    losses = np.maximum(Units.of(model.y, data.losses).as_losses(expected), data.losses)
    return replace(data, losses=np.where(is_censored, losses, data.losses))
