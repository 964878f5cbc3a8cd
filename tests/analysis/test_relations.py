"""Every way out says how far a related study agrees."""

from pathlib import Path
from types import SimpleNamespace

import pytest
from pupils import SPACE, Pupil, source

from orchestrator import Study
from orchestrator.analysis.sweeps import sweep_table
from orchestrator.cli.inspect import status
from orchestrator.engine import related
from reports import report_text

NASTY = "<b>old</b>\x1b[2J\nBest \udcff"


def study_with(name, optimizer):
    study = Study(SPACE, optimizer=optimizer, path="s")
    related.keep(study._engine.store, [source(name)])
    return study


def test_every_way_out_has_the_source_and_keeps_its_name_as_text(capsys):
    study = study_with(NASTY, Pupil())
    assert study.related[0].verdict == "too early to tell"
    study.tell(study.ask().id, 1.0)
    (relation,) = study.related
    assert (relation.matched, relation.missing, relation.left_out) == (["x"], ["y"], ["gone"])
    assert (relation.verdict, relation.chance, relation.disputed) == ("agrees", 0.95, ["x"])

    status(Path("s"))
    printed, pages = capsys.readouterr().out, [report_text("s"), study._repr_html_()]
    assert "Related    <b>old</b> Best ?: 12 results and 1 failure" in printed
    for text in (printed, *pages):
        assert "1 of 2 parameters matched; it lacks y; left out gone" in text
        assert "grees, but not on x: its predictions have a correlation of 0.80" in text
    assert all("&lt;b&gt;old" in page and "<b>old" not in page for page in pages)


@pytest.mark.parametrize(
    ("results", "correlation", "chance", "verdict"),
    [
        (3, None, 0.5, "too early to tell"),
        (6, 0.7, 0.6, "unclear so far"),
        (40, 0.9, 0.1, "agrees"),
        (40, 0.4, 0.8, "agrees in part"),
        (40, 0.05, 0.05, "does not agree"),
        (40, -0.7, 0.4, "does not agree"),
    ],
)
def test_a_verdict_claims_no_more_than_the_results_show(results, correlation, chance, verdict):
    study = study_with("old", Pupil())
    study.ask()
    store = study._engine.store
    state = store.state()
    state["agreements"][0] |= {"results": results, "correlation": correlation, "chance": chance}
    store.save_state(state)
    assert study.related[0].verdict == verdict


def test_a_sweeps_table_counts_the_sources_that_agree():
    study_with("old", Pupil()).ask()
    sweep = SimpleNamespace(folder=Path(), studies=["s"], labels=lambda: {"s": {}})
    assert sweep_table(sweep)[0]["sources_agreeing"] == "1 of 1"


def test_a_source_that_cannot_teach_is_shown_as_unused():
    study = study_with("old", "random")
    study.ask()
    assert "not used: this optimizer does not learn" in str(study.related[0])
    study = Study({"y": SPACE["y"]})
    related.keep(study._engine.store, [source("old")])
    assert "not used: it has none of today's parameters" in str(study.related[0])
