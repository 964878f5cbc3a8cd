"""A finished trial that is run once more leaves no trace."""

import threading

from orchestrator.execution.evaluator import Evaluator
from orchestrator.execution.function import Function
from orchestrator.trial import Trial


def test_a_probe_touches_neither_the_files_nor_the_curve_of_its_trial(tmp_path):
    def objective(params, trial):
        (trial.dir / "model").write_text("probe" if trial.is_probe else "trial")
        trial.report(1.0, 1)
        return 2.0

    reports = []
    evaluator = Evaluator(
        Function(objective), study=tmp_path, reports=lambda *report: reports.append(report)
    )
    evaluator(Trial(3, "{}"), threading.Event())
    outcome = evaluator(Trial(3, "{}", is_probe=True), threading.Event())

    assert outcome.value == 2.0
    assert (tmp_path / "trials/3/model").read_text() == "trial"
    assert reports == [(3, 1.0, 1)]
