"""Trains a small network on scikit-learn's handwritten digits, one epoch at a time."""

from typing import Any

from sklearn.datasets import load_digits
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

from orchestrator import Trial

images, digits = load_digits(return_X_y=True)
x, x_test, y, y_test = train_test_split(images / 16, digits, test_size=0.4, random_state=0)


def train(params: dict[str, Any], trial: Trial) -> dict[str, float]:
    model = MLPClassifier(
        (params["width"],) * params["layers"],
        params["activation"],
        alpha=params["decay"],
        batch_size=params["batch"],
        learning_rate_init=params["rate"],
        beta_1=params["momentum"],
        random_state=0,
    )
    for epoch in range(1, 41):
        model.partial_fit(x, y, classes=range(10))
        loss = log_loss(y_test, model.predict_proba(x_test))
        if trial.report(loss, step=epoch):
            break
    return {"loss": loss, "accuracy": model.score(x_test, y_test)}
