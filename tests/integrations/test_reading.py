import subprocess
import sys
from pathlib import Path

import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser

from helpers import ALONE, addbo, trials_in
from orchestrator.storage.ledger import Ledger
from orchestrator.storage.spelling import as_ran


def write(text):
    Path("study.yaml").write_text(text)
    return "study.yaml"


def test_words_and_options_reach_a_command_as_written():
    file = write("""
task:
  command: [sh, -c, 'echo "$@" $V >> seen; echo 1', sh, off, 010, 1.10, 1e3, null,
    "{a}", "{b}", "{flags}"]
  env: {V: yes}
  space:
    a: {choice: [on, off], default: off}
    b: {choice: [010, 16:9, 3.10], default: 3.10}
    no: {choice: [1e3, 0.50], default: 1e3, when: {b: 3.10}, arg: {1e3: "-k{}", 0.50: ~}}
""")
    addbo("run", file, *ALONE, "optimizer=random", "budget.trials=2", "out=s")
    addbo("resume", "s", "budget.trials=8")
    first, *_ = lines = Path("seen").read_text().splitlines()
    assert first == "off 010 1.10 1e3 null off 3.10 -k1e3 yes"
    pairs = {tuple(line.split()[5:7]) for line in lines}
    assert pairs == {(a, b) for a in ("on", "off") for b in ("010", "16:9", "3.10")}


def test_a_function_keeps_its_booleans_and_numbers():
    Path("m.py").write_text("def f(p):\n    return 1")
    file = write("""
mlflow: {enabled: "false", experiment: }
task:
  function: m.py:f
  constraints: n <= 10
  space:
    a: &shared {choice: [on, off], default: off}
    b: &merged {<<: *shared, default: on}
    d: *merged
    c: {choice: [0.10, 1e-3], default: 0.10}
    n: {int: [010, 100]}
    x: {float: [-.5, .5], default: -.5}
""")
    addbo("run", file, "ray=none", "budget.trials=1", "out=s")
    assert repr(trials_in("s")[0].params) == repr(
        {"a": False, "b": True, "d": True, "c": 0.1, "n": 10, "x": -0.5}
    )
    assert not Path("mlflow.db").exists()
    addbo("run", write("mlflow: false\nray: none"), "mlflow.enabled=false", "budget.trials=0")


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(40))
MANY = "task:\n  space:\n" + "".join(f"    x{i}: {{float: [0, 1]}}\n" for i in range(10_001))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("task: {space: {n: {choice: [1,000, 10,500]}}}", "line 1: write 1,000 without its comma"),
        ("budget: {trials: 1,000}", "line 1: write the number before ,000 without a comma"),
        ("task:\n\xa0\xa0command: [echo]", "line 2 is indented with non-breaking spaces"),
        ("task: {command: [cc, -Wl,-O1]}", "-Wl,-O1 is read as two values"),
        ("task:\nseed: 1", "task is empty"),
        ("optimizer: {name: }", "optimizer.name must be one of"),
        ("task: {space: [x, y]}", "task.space must map names"),
        ("budget: 100", "budget must hold keys"),
        ("seed: 1\nseed: 2", "'seed' is there twice"),
        ("a: &a [*a]", "past the limit"),
        ("hydra: {sweeper: {params: {seed: range(2000)}}}", "at most 1,000 studies"),
        pytest.param(BOMB, "past the limit", id="anchors"),
        pytest.param("a: " + "[" * 99 + "]" * 99, "past the limit", id="depth"),
        pytest.param(MANY, "over 10,000 parameters", id="parameters"),
    ],
)
def test_a_fault_is_named(text, message):
    assert message in addbo("run", write(text), "-m", ok=False).stderr


def test_ctrl_c_during_the_first_imports_is_quiet():
    code = """
import os, sys
sys.addaudithook(lambda event, given: given[:1] == ("numpy",) and os.kill(os.getpid(), 2))
from orchestrator.__main__ import main
main()
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True)
    assert (done.returncode, done.stderr) == (130, b"")


def test_the_best_trial_is_given_as_the_command_got_it():
    file = write("""
task:
  command: [sh, -c, 'echo "$@" > seen; echo 1', sh, "{v}", "{s}", "{w}", "{n}", "{k}"]
  space:
    v: {choice: [3.9, 3.10], default: 3.10}
    s: {choice: [on, off], default: off}
    w: {choice: [0.50, 2], size: 2, default: 0.50}
    n: {int: [1, 9], special: off, default: off}
    k: {choice: [1, 2], default: 2}
""")
    addbo("run", file, *ALONE, "budget.trials=1", "out=s")
    assert Path("seen").read_text() == "3.10 off 0.50,0.50 off 2\n"
    expected = {"v": "3.10", "s": "off", "w": ["0.50", "0.50"], "n": "off", "k": 2}
    assert as_ran(trials_in("s")[0].plain, Ledger.open("s").store.metadata) == expected
    lines = addbo("best", "s", "--as-overrides").stdout.splitlines()
    parsed = OverridesParser.create().parse_overrides(lines)
    assert {line.key_or_group: line.value() for line in parsed} == expected


def test_a_function_is_said_to_have_got_the_number():
    Path("m.py").write_text("def f(p):\n    return 1")
    file = write("task: {function: 'm.py:f', space: {v: {choice: [3.9, 3.10], default: 3.10}}}")
    addbo("run", file, *ALONE, "budget.trials=1", "out=s")
    assert addbo("best", "s", "--as-overrides").stdout == "v=3.1\n"
