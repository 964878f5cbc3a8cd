import csv
import io
from pathlib import Path

import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser
from hypothesis import given, settings
from hypothesis import strategies as st
from omegaconf import OmegaConf

from helpers import ALONE, addbo, trials_in, write_study
from orchestrator import Choice, Float, Int, Study
from orchestrator.exchange.export import write_csv
from orchestrator.integrations.hydra.overrides import override
from orchestrator.launch.warm_start import warm_start

SPACE = {"learn_rate": Float(0, 2), "n": Int(1, 5000), "kind": Choice(["süß", "b", True])}
CLEAN = "learn_rate,n,kind,value\n0.25,1200,süß,-1.5\n1.125,3,true,2000.5\n"
EXPECTED = [([0.25, 1200, "süß"], -1.5), ([1.125, 3, True], 2000.5)]


def warmed(content, space=SPACE, **options):
    Path("in.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    study = Study(space, **options)
    warm_start(study._engine, Path("in.csv"))
    return study


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("ü", "u\N{COMBINING DIAERESIS}"),
        CLEAN.replace("kind", "ｋｉｎｄ").replace("0.25", "０．２５"),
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
        ("learn_rate,n,kind,value\n", "no row below its header"),
        ("learn_rate,n,kind,value\n1,3,b,about 12\n", "'about 12' is not a plain number"),
        ("learn_rate,value\n1,2\n" + CLEAN, "line 3 is a second header"),
        (CLEAN + "n,learn_rate,kind,value\n1,2,b,3\n", "line 4 is a second header"),
        ('learn_rate,n,kind,value,note\n1,3,b,1,"cold\n1,4,b,2,\n', "quote after line"),
        (CLEAN.encode("utf-16"), "Save it as 'CSV UTF-8'"),
    ],
)
def test_an_unclear_file_is_explained(content, message):
    with pytest.raises(ValueError, match=message):
        warmed(content)


@pytest.mark.parametrize("cell", ["9007199254740993", "9007199254740993.0", "9.007199254740993e15"])
def test_a_large_whole_number_keeps_every_digit(cell):
    study = warmed(f"n,value\n{cell},1\n", {"n": Int(2**53, 2**53 + 3)})
    assert study.trials[0].params == {"n": 2**53 + 1}


@pytest.mark.parametrize("space", [Int(0, 2**64), Int(0, 2**50)])
def test_a_whole_number_that_a_spreadsheet_shortened_is_refused(space):
    with pytest.raises(ValueError, match=r"line 2.*lost its last digits"):
        warmed(f"n,value\n{space.high // 3:.5E},1\n", {"n": space})


@pytest.mark.parametrize("cell", ["inf", "Inf", ".inf", "Infinity", "1e999"])
def test_infinity_is_read_as_an_option_and_as_a_special_value(cell):
    infinity = float("inf")
    space = {"a": Choice([1, infinity, -infinity]), "b": Float(0, 1, special=infinity)}
    study = warmed(f"a,b,value\n-{cell},{cell},1\n", space)
    assert study.trials[0].params == {"a": -infinity, "b": infinity}


def test_rows_outside_the_space_are_reported(caplog):
    study = warmed(CLEAN + "9,3,b,1\n1,3,c,1\n1,3,b,\n")
    assert [trial.status for trial in study.trials] == ["done", "done", "failed"]
    assert "line 4: parameter 'learn_rate'" in caplog.text and "line 5" in caplog.text


texts = st.sampled_from(["=1+1", "-x", "@a", "'", "''=", "", " ", "1", "true", "null", "value"])
texts |= st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=5)
options = st.lists(texts | st.sampled_from([1, -2.5, None, False]), min_size=1, unique_by=repr)


@settings(max_examples=30)
@given(st.lists(texts.filter(bool), min_size=3, max_size=3, unique=True), options, texts)
def test_an_export_is_safe_and_reads_back_unchanged(names, choices, text):
    space = dict(zip(names, [Float(-1e9, 1), Choice(choices), Int(-5, 5)], strict=True))
    study = Study(space, optimizer="random", metric="m")
    for index in range(6):
        study.tell(study.ask().id, [text, 0.5, {"m": -index / 7, text: 1e-300}][min(index, 2)])
    write_csv([study._engine.snapshot()], stream := io.StringIO())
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
    assert {trial.owner for trial in trials_in("s")[4:]} == {"runner"}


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


XV = {"x": Float(0, 5)}


@pytest.mark.parametrize(
    "content",
    [
        "number,value,datetime_start,params_x,state\n0,2.5,2026-01-01,1.5,COMPLETE\n1,0.1,,2,PRUNED\n2,,,3,FAIL\n3,,,4,RUNNING\n",
        "Number,State,Value,Param x\n0,Complete,2.5,1.5\n1,Pruned,0.1,2\n2,Fail,,3\n",
        ",run_id,status,metrics.loss,params.x,tags.a\n0,ab,FINISHED,2.5,1.5,b\n1,cd,FAILED,0.1,3,\n2,ef,KILLED,0.1,2,\n",
        "loss,done,training_iteration,config/x,logdir\n2.5,False,9,1.5,a\n0.1,True,1,2,b\n,,,3,c\n",
        "trial_index,arm_name,trial_status,loss,x\n0,0_0,COMPLETED,2.5,1.5\n1,1_0,EARLY_STOPPED,0.1,2\n2,2_0,FAILED,,3\n",
        '"Name","State","Notes","x","loss"\n"a-1","finished","-","1.5","2.5"\n"b-2","crashed","-","3","0.1"\n"c-3","running","-","2","0.1"\n',
        "# x,loss\n1.5e+00,2.5e+00\n3e0,Infinity\n",
        "# x loss\n1.5 2.5\n3 nan\n",
        'x,loss,state\n"1.5" ,"2.5" ,CA\n3,#DIV/0!,NY\n',
        "x\tloss\tstatus\n1.500\t2.500\tsuccess\n3.000\ttimeout\t\n",
        "x,loss,note\n1.5,2.5,a,\n3,,b,\n",
        "x,loss,error\n1.5,2.5,None\nX,Loss,Error\n3,0,segfault\n",
        "x,status,loss\n1.5,Done.,2.5\n3,Failed.,0\n",
        "x,loss\n1.5,2.5\n3,OOM at step 300\n",
        "value,params_x,system_attrs_constraints:c\n2.5,1.5,-0.2\n0.1,2,0.03\n,3,\n",
        'value,params_x,system_attrs_constraints\n2.5,1.5,"(0.0, -1e-05)"\n0,2,"(-1, 2)"\n,3,\n',
    ],
)
def test_other_tuners_files_give_only_their_finished_results(content):
    trials = warmed(content, XV, metric="loss").trials
    assert [(t.params["x"], t.status, t.value) for t in trials] == [
        (1.5, "done", 2.5),
        (3, "failed", None),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('x,value\n1.125,1.234\n2.250,2.345\n3,"0,9"\n', "line 2: '1.125' could be"),
        ("x;value\n1.125;1.234\n2.250;2.345\n3;0,9\n", "line 2: '1.125' could be"),
        ("x;value\n1.125;1.234\n3,5;0,9\n", "since the file has '3,5'|'0,9'"),
        ("x,value,note\n1.5,1,234,\n", "line 2 has more cells"),
        ("x,value,,\n1.5,1,234,\n2,3.5,,\n", "line 2 has more cells"),
    ],
)
def test_one_stray_comma_changes_no_number_silently(content, message):
    with pytest.raises(ValueError, match=message):
        warmed(content, XV)


def test_whole_numbers_and_inactive_parameters():
    space = {"n": Int(1, 5000), "on": Choice([True, False]), "m": Float(0, 1, when={"on": True})}
    trials = warmed('n,on,m,value\n"1,024",False,NA,1\n2,false,-,2\n', space).trials
    assert [trial.params for trial in trials] == [{"n": 1024, "on": False}, {"n": 2, "on": False}]


def test_pythons_spelling_of_a_tuple_and_of_none():
    space = {"sizes": Choice([(64, 32), (64,)]), "depth": Int(1, 3, special=None)}
    trials = warmed('sizes,depth,value\n"(64, 32)",None,1\n"(64,)",,2\n[64],3,3\n', space).trials
    expected = [[(64, 32), None], [(64,), None], [(64,), 3]]
    assert [list(trial.params.values()) for trial in trials] == expected


def test_half_an_emoji_can_be_exported():
    Study(XV, path="s").add({"x": 1}, {"value": 3, "note": "a\ud83d"})
    assert "a?" in addbo("export", "s").stdout
