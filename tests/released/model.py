import os


def loss(params, trial):
    if trial.id == 4:
        raise RuntimeError("out of memory")
    if trial.id == 20 and os.path.exists("crash"):
        os._exit(9)
    cost = ((params["w"] - 0.3) ** 2).sum() + (params["solver"] != "sgd")
    return {"tps": 100 / (1 + cost), "p99": params["batch"] / 7}
