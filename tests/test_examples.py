"""The examples that are Python programs. The tests of commands run the others."""

import runpy

from helpers import ROOT


def test_tuning_again_compares_the_two_starts(capsys):
    runpy.run_path(str(ROOT / "examples/again/tune.py"))["main"](earlier_trials=8, trials=5)
    printed = capsys.readouterr().out
    rows = [line.split() for line in printed.splitlines()[2:5]]
    assert [row[0] for row in rows] == ["1", "2", "5"]
    assert rows[0][1] == rows[0][2]  # both begin at the defaults
    assert "Agreement of the earlier study: too early to tell" in printed
