import re
import shutil
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from helpers import ALONE, addbo, cube, free_port, listening, sphere, started, until
from orchestrator import Auto, Choice, Float, Int, Study
from orchestrator.analysis.insight import Insight
from orchestrator.analysis.report.html import render

NASTY = "<script>document.title='x'</script>$\\frac{$ & 日本"
FIGURES = ["progress", "partition", "importance", "effects", "trust", "timeline"]
needs_browser = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")


@contextmanager
def browser(url):
    """A page in a Chromium that can resolve no host but this machine."""
    closed = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        path = shutil.which("chromium")
        page = playwright.chromium.launch(executable_path=path, args=[closed]).new_page()
        page.requests = []
        page.on("request", lambda request: page.requests.append(request.url))
        page.goto(url)
        yield page


@needs_browser
def test_the_page_gives_the_answer_and_keeps_text_as_text():
    def loss(params):
        if params["n"] == 2:
            raise RuntimeError(NASTY)
        return 1 + np.log10(params[NASTY]) ** 2 + (params["kind"] is None) + params["n"] / 9

    space = {
        NASTY: Float(1e-3, 10, log=True, default=0.01),
        "kind": Choice([NASTY, None, 3], default=3),
        "n": Int(0, 3, default=0),
    }
    study = Study(space, path="s", optimizer="random")
    study.optimize(loss, trials=40)
    study.ask()
    url = Path(addbo("report", "s").stdout.strip()).absolute().as_uri()
    with browser(url) as page:
        assert page.requests == [url] and page.title() == "s · addbo"
        answer = page.inner_text(".answer")
        assert f"{study.best.value:.6g}" in answer and "over the defaults, which gave 5" in answer
        assert NASTY in page.inner_text("table") and NASTY in page.inner_text("pre")
        drawn = "[...document.images].filter(image => image.naturalWidth).map(image => image.id)"
        assert page.evaluate(drawn) == [name for name in FIGURES if name != "partition"]


@needs_browser
def test_the_front_shows_its_settings_on_hover():
    def results(params):
        return {"cost": params[NASTY], NASTY: params[NASTY] ** 0.5 - params["y"], "z": params["y"]}

    goal = {"objectives": {"cost": "minimize", NASTY: "maximize"}, "outcome_constraints": ["z>=.2"]}
    study = Study({NASTY: Float(0, 1), "y": Float(0, 1)}, optimizer="random", path="s", **goal)
    study.optimize(results, trials=30)
    with browser(Path(addbo("report", "s").stdout.strip()).absolute().as_uri()) as page:
        assert f"{len(study.pareto)} feasible trials form the front" in page.inner_text(".answer")
        spots, trial = page.locator(".spot"), study.pareto[-1]
        assert (
            spots.count() == 2 * len(study.pareto) and not page.locator(".spot div:visible").all()
        )
        spots.nth(len(study.pareto) - 1).hover()
        shown = page.locator(".spot div:visible").inner_text()
        assert f"Trial {trial.id}:" in shown and f"{NASTY} = {trial.params[NASTY]:.6g}" in shown
    marked = {
        line.get_label(): len(line.get_xdata()) for line in study.figure("front").axes[0].lines
    }
    assert marked.get("infeasible", 0) == sum(not trial.feasible for trial in study.trials)
    assert len(study.figure("importance").axes) == 3


@pytest.mark.parametrize(
    ("results", "answer", "figures"),
    [
        ([], "No trial has succeeded", []),
        ([None], "No trial has succeeded", ["progress", "timeline"]),
        ([1, 1, 1, 1], "is <b>1</b>", ["progress", "timeline"]),
        ([1e300, -1e300, 0, None], "is <b>-1e+300</b>", [f for f in FIGURES if f != "partition"]),
    ],
)
def test_a_study_with_little_to_show_still_has_a_report(results, answer, figures):
    study = Study(cube(1), path="s")
    for result in results:
        study.tell(study.ask().id, result)
    assert not addbo("report", "s").stderr
    page = Path("s/report.html").read_text()
    assert answer in page and re.findall(r'<img id="(\w+)"', page) == figures
    assert ("not a finite number" in page) == (None in results)


def test_figures_and_the_frame_from_python():
    study = Study(cube(3), direction="maximize")
    assert study.to_frame()["value"].empty
    study.optimize(lambda params: -sphere(params), trials=15)
    assert all(study.figure(name).axes[0].has_data() for name in FIGURES)
    assert study.figure("progress").axes[0].lines[1].get_ydata()[-1] == study.best.value
    frame = study.to_frame()
    assert frame["value"].max() == study.best.value and frame["x[2]"][0] == 0.5
    with pytest.raises(ValueError, match="'effects'"):
        study.figure("efects")


def test_effects_and_leave_one_out_are_right():
    study = Study(cube(2), direction="maximize", optimizer="random")
    study.optimize(lambda params: np.sin(5 * params["x"][0]) + params["x"][1], trials=40)
    insight = Insight.each(study._ledger)["value"]
    (values,), (low, mean, high) = insight.effect(["x[0]"])
    truth = np.sin(5 * np.array(values)) + insight.best[1]
    np.testing.assert_allclose(mean, truth, atol=0.05)
    assert (low <= mean).all() and (mean <= high).all()
    observed, predicted, _ = insight.leave_one_out()
    assert 0 < np.abs(observed - predicted).mean() < 0.03


def test_an_effect_goes_past_the_best_result():
    study = Study(cube(1), optimizer="random")
    for x in np.r_[0:0.35:8j, 0.65:1:8j]:
        study.add({"x": [x]}, (x - 0.5) ** 2)
    _, (_, mean, _) = Insight.each(study._ledger)["value"].effect(["x[0]"])
    assert mean.argmin() == 12 and mean.min() < study.best.value / 2


def test_the_page_shows_the_groups():
    study = Study(cube(3), optimizer=Auto(groups=[["x[0]", "x[2]"]]), path="s")
    study.optimize(sphere, trials=12)
    page = render(Path("s"))
    assert 'id="partition"' in page and "<td>x[0], x[2]<td>" in page


def test_a_sweeps_report_has_each_settings_median():
    addbo("run", "-m", *ALONE, "optimizer=random,direct", "seed=0,1,2", "budget.trials=5", "out=s")
    addbo("report", "s")
    bests = [Study.open(folder).best.value for folder in Path("s").glob("optimizer=random*")]
    row = re.search(r"optimizer=random<td>3\s*<td><b>(.*?)<", Path("s/report.html").read_text())
    assert row[1] == f"{np.median(bests):.4g}"


@needs_browser
def test_the_mlflow_ui_shows_curves_partition_and_report(mlflow_db):
    shown = addbo("run", "task.dim=6", "ray=none", "budget.trials=14", "out=s").stdout
    port = free_port()
    run = f"http://127.0.0.1:{port}" + re.search(r"(/#/\S+)/model-metrics", shown)[1]
    view = "?workflowType=machine_learning"
    with started("ui", "s", "--port", port):
        until(lambda: listening(port))
        with browser(f"{run}/model-metrics{view}") as page:
            page.get_by_text("cumulative_regret").first.wait_for()
            page.goto(run + view)
            page.get_by_text("Best parameters").first.wait_for()
            page.goto(f"{run}/artifacts{view}")
            for name in ("partition.png", "best.json", "report.html"):
                page.get_by_text(name).first.wait_for()
