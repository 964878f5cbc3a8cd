"""A weighted Lasso on the diabetes data of Efron, Hastie, Johnstone and Tibshirani (2004)."""

import warnings
from functools import cache
from typing import Any

import numpy as np

from orchestrator import Float
from orchestrator.execution.function import Function
from orchestrator.task import Task

_TRAINING = 220  # of 442 patients; the others validate


@cache
def _data() -> tuple[np.ndarray, np.ndarray]:
    """The ten measurements and their 55 products, and the disease's progress; all standardised."""
    from sklearn.datasets import load_diabetes
    from sklearn.preprocessing import scale

    measured, progress = map(scale, load_diabetes(return_X_y=True))
    first, second = np.triu_indices(measured.shape[1])
    products = measured[:, first] * measured[:, second]
    return scale(np.c_[measured, products]), progress


def validation_error(params: dict[str, Any]) -> float:
    """The mean squared error on the patients that the model was not fitted to."""
    from sklearn.linear_model import Lasso

    features, target = _data()
    # Shrinking a feature has the same effect as raising the penalty on its weight.
    train, test = np.split(features / params["penalty"], [_TRAINING])
    with warnings.catch_warnings(action="ignore"):  # the smallest penalties converge slowly
        model = Lasso(alpha=1, max_iter=2000, tol=1e-6).fit(train, target[:_TRAINING])
    errors = model.predict(test) - target[_TRAINING:]
    return float(np.mean(np.square(errors)))


def lasso() -> Task:
    space = {"penalty": Float(1e-3, 1, log=True, size=65)}
    return Task(space=space, objective=Function(validation_error))
