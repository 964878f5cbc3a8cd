import re
import shutil
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch
from urllib.parse import unquote

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from helpers import ALONE, addbo, cube, free_port, listening, sphere, started, until, write_study
from orchestrator import Auto, Choice, Float, Int, Study
from orchestrator.analysis import failures
from orchestrator.analysis.insight import Insight
from orchestrator.analysis.report import figures
from orchestrator.analysis.report.chart import Caption, Chart, Section
from orchestrator.analysis.report.charts import partition
from orchestrator.analysis.report.drawing import canvas
from orchestrator.analysis.report.html import render
from orchestrator.analysis.report.study_page import StudyPage
from orchestrator.storage.locks import claim
from reports import report_text

NASTY = "<script>document.title='x'</script>$\\frac{$ & 日本"
FIGURES = ["progress", "timeline", "importance", "effects", "contour", "parallel", "trust"]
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
        drawn = "[...document.images].filter(img => img.offsetWidth).map(img => img.id)"
        assert page.evaluate(drawn) == FIGURES
        assert "It goes with:\n\nn ≥ 2" in page.inner_text(
            ".failure"
        ) or "n ≤ 2" in page.inner_text(".failure")
        page.click(".failure button")
        failed = sum(trial.status == "failed" for trial in study.trials)
        assert f"of {failed} trials" in page.inner_text("#count") and NASTY in page.inner_text(
            "#trials td:last-child"
        )
        page.fill("#filter", "n >= 1, status = done")
        page.click("#trials th:nth-child(3) button")
        kept = sorted((t for t in study.trials if t.value and t.params["n"]), key=lambda t: t.value)
        assert page.locator("#trials td:first-child").all_inner_texts() == [
            str(t.id) for t in kept[:25]
        ]
        page.set_viewport_size({"width": 375, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
        assert page.locator("img.narrow:visible").count() == len(FIGURES)


@needs_browser
def test_the_front_shows_its_settings_on_hover():
    def results(params):
        return {"cost": params[NASTY], NASTY: params[NASTY] ** 0.5 - params["y"], "z": params["y"]}

    goal = {"objectives": {"cost": "minimize", NASTY: "maximize"}, "outcome_constraints": ["z>=.2"]}
    study = Study({NASTY: Float(0, 1), "y": Float(0, 1)}, optimizer="random", path="s", **goal)
    study.optimize(results, trials=30)
    with browser(Path(addbo("report", "s").stdout.strip()).absolute().as_uri()) as page:
        assert f"{len(study.pareto)} feasible trials form the front" in page.inner_text(".answer")
        spots, trial = page.locator(".spot:visible"), study.pareto[-1]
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
    ("results", "answer", "drawn"),
    [
        ([], "No trial has succeeded", []),
        ([None], "No trial has succeeded", ["progress", "timeline"]),
        ([1, 1, 1, 1], "is <b>1</b>", ["progress", "timeline"]),
        (
            [1e300, -1e300, 0, None],
            "is <b>-1e+300</b>",
            ["progress", "timeline", "effects", "parallel", "trust"],
        ),
    ],
)
def test_a_study_with_little_to_show_still_has_a_report(results, answer, drawn):
    study = Study(cube(1), path="s")
    for result in results:
        study.tell(study.ask().id, result)
    assert not addbo("report", "s").stderr
    page = Path("s/report.html").read_text()
    assert (
        answer in page
        and re.findall(r'<img id="(\w+)"', page.replace('id="importance"', "")) == drawn
    )
    assert ("not a finite number" in page) == (None in results)


def test_figures_and_the_frame_from_python():
    study = Study(cube(3), direction="maximize")
    assert study.to_frame()["value"].empty
    study.optimize(lambda params: -sphere(params), trials=15)
    assert all(study.figure(name).axes[0].has_data() for name in FIGURES)
    assert study.figure("progress").axes[0].lines[1].get_ydata()[-1] == study.best.value
    assert study.figure("contour", ["x[2]", "x[0]"]).axes[0].get_xlabel() == "x[2]"
    frame = study.to_frame()
    assert frame["value"].max() == study.best.value and frame["x[2]"][0] == 0.5
    with pytest.raises(ValueError, match="'effects'"):
        study.figure("efects")


def test_effects_and_leave_one_out_are_right():
    study = Study(cube(2), direction="maximize", optimizer="random")
    study.optimize(lambda params: np.sin(5 * params["x"][0]) + params["x"][1], trials=40)
    insight = Insight.each(study._engine.snapshot())["value"]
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
    _, (_, mean, _) = Insight.each(study._engine.snapshot())["value"].effect(["x[0]"])
    assert mean.argmin() == 12 and mean.min() < study.best.value / 2


def test_the_page_shows_the_groups():
    study = Study(cube(3), optimizer=Auto(groups=[["x[0]", "x[2]"]]), path="s")
    study.optimize(sphere, trials=12)
    with patch.object(figures, "CHARTS", [partition.CHART]):
        page = render(Path("s"))
    assert 'id="partition"' in page and "<td>x[0], x[2]<td>" in page


def test_a_new_figure_needs_only_its_chart():
    def draw(subject, _):
        figure, (axes,) = canvas()
        axes.hist([trial.value for trial in subject.snapshot.trials])
        return figure

    def caption(_):
        return Caption("Spread", "How often each value came.")

    chart = Chart(name="spread", section=Section.SEARCH, draw=draw, caption=caption)
    study = Study(cube(1), path="s")
    study.add({"x": [0.5]}, 1)
    with patch.object(figures, "CHARTS", [chart]):
        assert study.figure("spread").axes[0].has_data()
        page = render(Path("s"))
    assert '<img id="spread"' in page and "How often each value came." in page


def test_a_sweeps_report_has_each_settings_median():
    addbo("run", "-m", *ALONE, "optimizer=random,direct", "seed=0,1,2", "budget.trials=2", "out=s")
    page = report_text("s")
    bests = [Study.open(folder).best.value for folder in Path("s").glob("optimizer=random*")]
    row = re.search(r"optimizer=random</a><td>3\s*<td[^>]*><b>(.*?)<", page)
    assert row[1] == f"{np.median(bests):.4g}"
    assert "trimodal, with 24 parameters: maximize" in page
    assert "wins, by the median simple regret" in page
    assert all(Path("s", unquote(link)).exists() for link in re.findall(r'href="([^#].*?)"', page))
    assert page.count("/report.html") == 6


@needs_browser
def test_the_mlflow_ui_shows_curves_and_report(mlflow_db):
    shown = addbo("run", "optimizer=random", "ray=none", "budget.trials=2", "out=s").stdout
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
            for name in ("iterations.json", "best.json", "report.html"):
                page.get_by_text(name).first.wait_for()


def test_failures_keep_their_codes_and_name_their_settings():
    def loss(params, trial):
        if trial.id % 10 == 3:
            raise OSError(f"HTTP 503 after {trial.id} ms")
        if params["x"][1] > 0.6:
            raise OSError(f"HTTP 401 after {trial.id} ms")
        return 1

    (study := Study(cube(3), optimizer="random")).optimize(loss, trials=80)
    refused, busy = failures.kinds(study._engine.snapshot())
    assert all("401" in trial.error for trial in refused.trials) and len(busy.trials) == 8
    assert refused.settings[0].startswith("x[1] ≥ 0.6")


def test_the_terminal_claims_no_noise_and_no_structure_from_few_trials():
    shown = addbo("run", *ALONE, "budget.trials=15", "out=s").stdout
    assert "luck" not in shown and "%" not in shown
    assert "about 60 results to look" in shown and "more trials are likely to help" in shown


def test_the_settings_shown_are_the_recommended_trials(seed):
    rng, study = np.random.default_rng(seed), Study(cube(1), optimizer="random", path="s")
    for x in np.linspace(0, 1, 40):
        study.add({"x": [x]}, x + rng.normal(0, 0.3))
    study.add({"x": [0.99]}, study.best.value - 0.01)
    with patch.object(figures, "CHARTS", []):
        page = StudyPage(study._engine.snapshot()).contents()
    pick = study.recommended
    assert page["winner"].id == pick.id and page["changed"][0].value == f"{pick.params['x'][0]:.6g}"


def test_a_band_is_wide_where_an_effect_was_seen_only_elsewhere():
    study = Study({"n": Float(0, 1), "wal": Choice(["a", "b"])}, optimizer="random")
    for n in np.linspace(0, 1, 21):
        study.add({"n": n, "wal": "a"}, n)
        if n > 0.6:
            study.add({"n": n, "wal": "b"}, n + 0.5)
    insight = Insight.each(study._engine.snapshot())["value"]
    _, (low, mean, _) = insight.effect(["wal"])
    assert low[1] <= mean[0] + 0.01 and insight.support("wal")[1] < 0.5 < insight.support("wal")[0]


def test_a_watched_report_follows_the_study():
    code = (
        "import os, time\ndef loss(p, trial):\n    while trial.id and not os.path.exists('go'):\n"
    )
    write_study(code + "        time.sleep(0.05)\n    return 1", optimizer="random")
    with started("run", "study.yaml", *ALONE, "budget.trials=3", "out=s"):
        until(lambda: Path("s/trials/1").exists())
        with started("report", "s", "--watch") as watcher:
            until((file := Path("s/report.html")).exists)
            assert "1 done" in file.read_text() and 'data-watched="true"' in file.read_text()
            Path("go").touch()
            assert watcher.wait(90) == 0
    assert "3 done" in file.read_text() and 'data-watched="true"' not in file.read_text()


def test_a_report_made_as_a_run_ends_says_that_it_has_finished():
    Study(cube(2), optimizer="random", path="s").optimize(sphere, 2)
    with claim(Path("s")):
        assert "Finished · " in report_text("s")
