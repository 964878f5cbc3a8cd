import csv
import io
from pathlib import Path

import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser
from hypothesis import given
from hypothesis import strategies as st
from omegaconf import OmegaConf

from helpers import ALONE, addbo, trials_in, write_study
from orchestrator import Choice, Float, Int, Study
from orchestrator.integrations.hydra.overrides import override
from orchestrator.storage.exchange.table import write_csv
from orchestrator.storage.exchange.warm_start import warm_start

SPACE = {"learn_rate": Float(0, 2), "n": Int(1, 5000), "kind": Choice(["süß", "b", True])}
CLEAN = "learn_rate,n,kind,value\n0.25,1200,süß,-1.5\n1.125,3,true,2000.5\n"
EXPECTED = [([0.25, 1200, "süß"], -1.5), ([1.125, 3, True], 2000.5)]


def warmed(content, space=SPACE, **options):
    Path("in.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    study = Study(space, **options)
    warm_start(study._ledger, Path("in.csv"))
    return study


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",,\r\n\r\n"),
        "sep=;\nResults; value\n;;\n" + CLEAN.replace(",", ";").replace(".", ","),
        'Value,Note,Learn Rate,N,KIND\n−1.5,a,.25,"1,200",SÜSS\n"2,000.50",,1.125,3.0,TRUE\n',
        "learn_rate;n;kind;value\n2,5E-01;1.200;süß;-1,5\n1,125;3;yes;2 000,5\n",
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_result(content):
    assert [(list(t.params.values()), t.value) for t in warmed(content).trials] == EXPECTED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("learn_rate;n;kind;value\n1;3;b;1,234\n", "line 2: '1,234' could be 1234 or 1.234"),
        ("learn_rate;n;kind;value\n1;3;b;1.234\n", "could be"),
        ("learn_rate,n,kind,value\n1,3,b,0,5\n", "line 2 has more cells"),
        ("learn_rate,n,kind,value\n1,3,b,12%\n", "'12%' is not a plain number"),
        ("learn_rate,kind,loss\n1,b,1\n", "no column named 'n', 'value'"),
        ("learn_rate,n,n,kind,value\n", "2 columns are named 'n'"),
        ("learn_rate,n,kind,value\n9,3,b,1\n", "(?s)no result that fits.*line 2.*learn_rate"),
        ("", "no header"),
        ('learn_rate,n,kind,value,note\n1,3,b,1,"cold\n1,4,b,2,\n', "quote after line"),
        (CLEAN.encode("utf-16"), "Save it as 'CSV UTF-8'"),
    ],
)
def test_an_unclear_file_is_explained(content, message):
    with pytest.raises(ValueError, match=message):
        warmed(content)


def test_rows_outside_the_space_are_reported(caplog):
    study = warmed(CLEAN + "9,3,b,1\n1,3,c,1\n1,3,b,\n")
    assert [trial.status for trial in study.trials] == ["done", "done", "failed"]
    assert "line 4: parameter 'learn_rate'" in caplog.text and "line 5" in caplog.text


texts = st.sampled_from(["=1+1", "-x", "@a", "'", "''=", "", " ", "1", "true", "null", "value"])
texts |= st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=5)
options = st.lists(texts | st.sampled_from([1, -2.5, None, False]), min_size=1, unique_by=repr)


@given(st.lists(texts.filter(bool), min_size=3, max_size=3, unique=True), options, texts)
def test_an_export_is_safe_and_reads_back_unchanged(names, choices, text):
    space = dict(zip(names, [Float(-1e9, 1), Choice(choices), Int(-5, 5)], strict=True))
    study = Study(space, optimizer="random", metric="m")
    for index in range(6):
        study.tell(study.ask().id, [text, 0.5, {"m": -index / 7, text: 1e-300}][min(index, 2)])
    write_csv([study._ledger], stream := io.StringIO())
    for cell in (c for row in csv.reader(io.StringIO(stream.getvalue(), newline="")) for c in row):
        assert not cell.lstrip().startswith(tuple("=+-@")) or float(cell) <= 0
    assert warmed(stream.getvalue(), space, metric="m").trials == study.trials


def test_a_study_or_a_file_warms_a_run_once():
    write_study(optimizer="random")
    addbo("run", "study.yaml", *ALONE, "budget.trials=4", "out=first")
    Path("first.csv").write_text(addbo("export", "first").stdout)
    addbo("run", "study.yaml", *ALONE, "budget.trials=5", "out=s", "seed=1", "warm_start=first")
    addbo("resume", "s", "warm_start=first.csv", "budget.trials=6")
    assert trials_in("s")[:4] == trials_in("first")
    assert [trial.owner for trial in trials_in("s")[4:]] == ["runner"] * 2


@given(
    st.text("a1 .,'\"\\${}=[]-:é") | st.sampled_from(["true", "Null", 1e-7, -3, None, [1, "a b"]])
)
def test_hydra_reads_an_override_back(value):
    parsed = OverridesParser.create().parse_override(override("a.b", value)).value()
    assert OmegaConf.to_container(OmegaConf.create([parsed]), resolve=True) == [value]


def test_best_as_overrides():
    study = Study({"db.kind": Choice(["a b"]), "w": Int(1, 1, size=2)}, path="s")
    study.tell(study.ask().id, 1)
    assert addbo("best", "s", "--as-overrides").stdout == "db.kind='a b'\nw=[1,1]\n"
