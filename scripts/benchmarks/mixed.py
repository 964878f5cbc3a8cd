"""Problems with integers, choices and conditions.

They are small because Optuna's GP sampler takes many seconds a trial on dozens of wide integers.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from orchestrator import Choice, Float, Int

Params = dict[str, Any]


@dataclass(frozen=True)
class Mixed:
    space: dict[str, Float | Int | Choice]
    function: Callable[[Params], float]


def settings(seed: int) -> Mixed:
    """20 settings of uneven weight, in which each mode also shifts the best value of a ratio."""
    rng = np.random.default_rng([seed, 20])
    space: dict[str, Float | Int | Choice] = {}
    for i in range(5):
        space |= {f"size{i}": Int(0, 12), f"ratio{i}": Float(0, 1)}
        space |= {f"mode{i}": Choice(list("abcd")), f"flag{i}": Choice([False, True])}
    weights, best = rng.lognormal(0, 1, (5, 4)), rng.uniform(0.1, 0.9, (5, 3))
    costs = rng.permuted(np.tile([0, 0.1, 0.2, 0.4], (5, 1)), axis=1)

    def function(p: Params) -> float:
        total = 0.0
        for i in range(5):
            cost = costs[i, "abcd".index(p[f"mode{i}"])]
            size = (p[f"size{i}"] / 12 - best[i, 0]) ** 2
            ratio = (p[f"ratio{i}"] - best[i, 1] - cost / 2) ** 2
            total += weights[i] @ [4 * size, 4 * ratio, cost, (p[f"flag{i}"] != (i % 3 == 0)) / 5]
        return float(total)

    return Mixed(space, function)


def switched(seed: int) -> Mixed:
    """A rotated bowl over 8 floats and 8 integers, and 4 features that help only if well tuned."""
    rng = np.random.default_rng([seed, 24])
    space: dict[str, Float | Int | Choice] = {}
    for i in range(8):
        space |= {f"x{i}": Float(0, 1), f"n{i}": Int(0, 12)}
    for i in range(4):
        space |= {f"use{i}": Choice([False, True]), f"knob{i}": Float(0, 1, when={f"use{i}": True})}
    best, turn = rng.uniform(0.15, 0.85, 20), np.eye(16) + rng.normal(0, 0.2, (16, 16))

    def function(p: Params) -> float:
        z = np.array([[p[f"x{i}"], p[f"n{i}"] / 12] for i in range(8)]).ravel() - best[:16]
        extras = (
            4 * (p[f"knob{i}"] - best[16 + i]) ** 2 if p[f"use{i}"] else 0.2 for i in range(4)
        )
        return float(np.sum((turn @ z) ** 2) + sum(extras))

    return Mixed(space, function)


@cache
def _digits(seed: int) -> list[np.ndarray]:
    from sklearn.datasets import load_digits
    from sklearn.model_selection import train_test_split

    return train_test_split(*load_digits(return_X_y=True), train_size=300, random_state=seed)


def pipeline(seed: int) -> Mixed:
    """The validation log loss of a scikit-learn pipeline on handwritten digits."""
    from sklearn import decomposition, feature_selection, kernel_approximation, preprocessing
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import log_loss
    from sklearn.pipeline import make_pipeline

    space: dict[str, Float | Int | Choice] = {
        "scaler": Choice(["StandardScaler", "MinMaxScaler", "Normalizer"]),
        "power": Float(0.2, 2),
        "features": Int(10, 64),
        "pca": Choice([False, True]),
        "kept": Float(0.5, 0.999, when={"pca": True}),
        "whiten": Choice([False, True], when={"pca": True}),
        "kernel": Choice(["rbf", "laplacian", "poly"]),
        "gamma": Float(1e-4, 10, log=True),
        "degree": Int(2, 5, when={"kernel": "poly"}),
        "landmarks": Int(20, 200, log=True),
        "C": Float(1e-2, 1e5, log=True),
        "intercept": Choice([False, True]),
    }

    def function(p: Params) -> float:
        train, test, labels, truth = _digits(seed)
        model = make_pipeline(
            feature_selection.SelectKBest(k=p["features"]),
            getattr(preprocessing, p["scaler"])(),
            decomposition.PCA(p["kept"], whiten=p["whiten"]) if p["pca"] else "passthrough",
            kernel_approximation.Nystroem(
                p["kernel"],
                gamma=p["gamma"],
                degree=p.get("degree"),
                n_components=p["landmarks"],
                random_state=0,
            ),
            LogisticRegression(C=p["C"], fit_intercept=p["intercept"], max_iter=60),
        )
        with warnings.catch_warnings(action="ignore"):
            model.fit(train ** p["power"], labels)
            return float(log_loss(truth, model.predict_proba(test ** p["power"])))

    return Mixed(space, function)


MIXED = {"settings-20": settings, "switched-24": switched, "pipeline-12": pipeline}
