import re

import numpy as np

from helpers import addbo, cube
from orchestrator import Choice, Int, Study
from reports import report_text


def test_an_effect_that_is_nil_at_the_best_point_is_ranked_everywhere():
    def latency(params):
        return abs(params["workers"] - 12) * (1.5 if params["wal"] == "sync" else 0.4)

    space = {"workers": Int(1, 40), "wal": Choice(["sync", "async"])}
    study = Study(space, path="s")
    study.optimize(latency, trials=60)
    share = study.importance["wal"]
    assert share > 0.05
    assert f"{share:.1%}  wal" in addbo("importance", "s").stdout
    row = re.search(r'<td class="name">wal<.*', report_text("s"))[0]
    assert row.endswith("%")


def test_a_large_share_is_shown_even_if_it_may_be_noise(seed):
    rng, study = np.random.default_rng(seed), Study(cube(6), optimizer="random", path="s")
    study.optimize(lambda params: rng.normal(), trials=20)
    name, share = next(iter(study.importance.items()))
    printed = addbo("importance", "s").stdout
    assert name in printed and f"{share:.1%}" in printed
