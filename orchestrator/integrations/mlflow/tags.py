"""The tags by which trials and mirrors find each other's runs."""

PARENT = "mlflow.parentRunId"
KEY = "addbo.id"  # what a run stands for, so that it is found again and never made twice
TRIAL = "trial"  # the id of the trial that a run belongs to
OPEN = "addbo.open"  # "true" on a run that a trial began, until the mirror has completed it


def trial_tags(parent: str, trial_id: int) -> dict[str, str]:
    """`parent` is the id of the study's run."""
    return {KEY: f"{parent}/{trial_id}", TRIAL: str(trial_id)}
