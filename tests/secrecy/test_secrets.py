import base64
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import yaml

from helpers import ALONE, ROOT, addbo, runs_in, trials_in
from orchestrator import Study
from orchestrator.execution.processes.masking import masked
from orchestrator.secrecy import urls
from orchestrator.secrecy.literals import Literals
from orchestrator.secrecy.mask import Mask
from orchestrator.secrecy.recognition import Kind, kind_of

OLD, NEW = "hunter2 {x} $(touch ran) 'q\"", "rotated-4-good"
CHATTY = """
import json, os, sys
given = [os.environ["PGPASSWORD"], *sys.argv[2:]]
open("seen", "a").write(json.dumps(given) + "\\n")
print(*given); print(given, file=sys.stderr)
if os.path.exists("fail"):
    os.remove("fail"); sys.exit("cannot log in with " + given[0])
print(json.dumps({"loss": float(sys.argv[1]), "login": given[0]}))
"""


def write(task, **keys):
    Path("bench.py").write_text(CHATTY)
    task = {"space": {"x": {"float": [0, 1], "default": 0.5}}} | task
    content = {"task": task, "optimizer": "random", "budget": {"trials": 2}, "out": "s"} | keys
    Path("study.yaml").write_text(yaml.safe_dump(content, sort_keys=False))


def bench(*words):
    return [sys.executable, "bench.py", "{x}", *words]


def last_seen():
    return json.loads(Path("seen").read_text().splitlines()[-1])


def assert_nowhere(secrets, places, *printed):
    files = [file for place in places for file in [Path(place), *Path(place).rglob("*")]]
    contents = {file: file.read_bytes() for file in files if file.is_file()}
    contents |= {done.args[1]: (done.stdout + done.stderr).encode() for done in printed}
    assert contents
    assert not [(name, s) for name, data in contents.items() for s in secrets if s.encode() in data]


def test_a_reference_is_stored_and_its_value_is_not(monkeypatch, mlflow_db):
    task = {
        "command": bench("--login=me:${task.env.PGPASSWORD}", "${oc.env:UNSET,'a b'}", "{flags}"),
        "env": {"PGPASSWORD": "${oc.env:PW}"},
        "setup": ["sh", "-c", "echo ${oc.env:PW} '${oc.env:PW}' \"${oc.env:PW}\" | tee built"],
        "teardown": ["sh", "-c", "echo $PGPASSWORD; exit 1"],
        "space": {"x": {"float": [0, 1], "arg": "{} \\${oc.env:PW} ${oc.env:PW}"}},
    }
    write(task, mlflow={"trials": "all"})
    dry = addbo("run", "study.yaml", "--dry-run")
    assert 'export PGPASSWORD="$PW"' in dry.stdout
    assert "variable PW" in addbo("run", "study.yaml", ok=False).stderr and not Path("s").exists()

    monkeypatch.setenv("PW", OLD)
    Path("fail").touch()
    first = addbo("run", "study.yaml", *ALONE)
    seen, built = last_seen(), f"{OLD} {OLD} {OLD}\n"
    assert seen == [OLD, f"--login=me:{OLD}", "a b", seen[3], "${oc.env:PW}", OLD]
    assert Path("built").read_text() == built
    Path("built").unlink()
    subprocess.run(["sh", "s/trials/1/command.sh"], capture_output=True)
    assert last_seen()[:3] == seen[:3] and Path("built").read_text() == built
    assert not Path("ran").exists()

    monkeypatch.setenv("PW", NEW)
    second = addbo("resume", "s", "budget.trials=3", "mlflow.enabled=true")
    assert last_seen()[0] == NEW and "changed" not in second.stderr
    failed, *done = trials_in("s")
    assert "cannot log in with ${oc.env:PW}" in failed.error
    assert all(trial.value == trial.params["x"] and not trial.outdated for trial in done)

    monkeypatch.delenv("PW")
    assert "variable PW" in addbo("resume", "s", "budget.trials=5", ok=False).stderr
    read = [addbo(*words, "s") for words in (["status"], ["best", "--command"], ["export"])]
    assert len(runs_in(mlflow_db)) == 4  # the study's, and one for each trial
    places = "s", "mlflow.db", "mlflow-artifacts"
    assert_nowhere(["hunter2", NEW], places, dry, first, second, *read)


@pytest.mark.parametrize(
    "script",
    [
        "cat <<EOF\n${oc.env:PW}\nEOF",
        "sh -c 'printf \"%s\\n\" ${oc.env:PW}'",
        'echo "`printf %s ${oc.env:UNSET,${oc.env:PW}}`"',
        "echo $'${oc.env:PW}'",
    ],
)
def test_the_command_that_is_shown_passes_the_value_on(script):
    write({"command": ["bash", "-c", script + "\n# {x}"]})
    shown = addbo("run", "study.yaml", "--dry-run").stdout
    given = os.environ | {"PW": OLD}
    assert subprocess.check_output(["sh", "-c", shown], env=given, text=True) == OLD + "\n"


def test_a_setting_is_part_of_the_objective_and_a_secret_spoils_no_result(monkeypatch):
    script = "echo ${oc.env:DATA} ${oc.env:THREADS}; echo loss ${oc.env:PW} 0.1234"
    write({"command": ["sh", "-c", script + " {x}"], "read": {"a": r"loss (\d+)"}})
    for name, value in {"DATA": "/data/one", "THREADS": "4", "PW": "1234"}.items():
        monkeypatch.setenv(name, value)
    addbo("run", "study.yaml", *ALONE)
    assert [trial.value for trial in trials_in("s")] == [1234, 1234]
    assert "/data/one 4\nloss ${oc.env:PW} 0.1234" in Path("s/trials/0/stdout.txt").read_text()
    monkeypatch.setenv("DATA", "/data/two")
    assert "the objective has changed" in addbo("resume", "s", "budget.trials=3").stderr


def test_a_secret_that_is_spelled_out_is_read_again_from_its_file(monkeypatch):
    def write_with(secret):
        words = "--token", f"{secret}-t", f"db://me:{secret}-u@host", "${oc.env:API_KEY,k-hunter2}"
        write({"command": bench(*words), "env": {"PGPASSWORD": secret}})

    write_with("hunter2")
    first = addbo("run", "study.yaml", "-m", "seed=0,1", *ALONE)
    assert last_seen() == ["hunter2", "--token", "hunter2-t", "db://me:hunter2-u@host", "k-hunter2"]
    write_with(NEW)
    second = addbo("resume", "s", "budget.trials=3")
    assert last_seen()[:3] == [NEW, "--token", f"{NEW}-t"] and "changed" not in second.stderr
    Path("study.yaml").unlink()
    assert "Set the variable ADDBO_SECRET_" in addbo("resume", "s", ok=False).stderr
    assert_nowhere(["hunter2", NEW], ["s"], first, second)


@contextmanager
def refusing_server():
    """Its port, and the logins that it has been sent."""
    logins = []

    class Handler(BaseHTTPRequestHandler):
        def refuse(self):
            logins.append(base64.b64decode(self.headers["Authorization"].split()[1]).decode())
            self.send_error(403)

        do_GET = do_POST = refuse

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_port, logins
        server.shutdown()


def test_the_password_of_a_tracking_server_is_used_and_not_stored(monkeypatch):
    with refusing_server() as (port, logins):
        uri = f"http://me:hunter2@127.0.0.1:{port}"
        write({"command": ["sh", "-c", "env; echo {x}"]})
        first = addbo("run", "study.yaml", "ray=none", f"mlflow.uri={uri}")
        assert set(logins) == {"me:hunter2"}
        for command in ("sync", "resume"):
            assert "Set ADDBO_SECRET_HTTP_ME" in addbo(command, "s", ok=False).stderr
        monkeypatch.setenv("MLFLOW_TRACKING_URI", uri.replace("hunter2", NEW))
        second = addbo("sync", "s", ok=False)
        assert logins[-1] == f"me:{NEW}"
        warm = addbo("run", "study.yaml", *ALONE, "out=w", f"warm_start={uri}", ok=False)
        taught = addbo("run", "study.yaml", *ALONE, "out=w", f"related=['{uri}#a']", ok=False)
        assert logins[-1] == "me:hunter2"
    assert_nowhere(["hunter2", NEW], ["s", "w"], first, second, warm, taught, addbo("ui", "s"))


APP = """
import hydra

@hydra.main(config_path=".", config_name="app", version_base=None)
def main(config):
    assert config.db.password == open("wanted").read() and config.url.endswith("hunter2@host")
    if config.x == 0.5:
        raise ValueError(f"refused {config.db.password}")
    return config.x

main()
"""


def test_the_sweeper_stores_no_secret_of_its_app():
    Path("app.py").write_text(APP)
    Path("app.yaml").write_text("{x: 0.5, db: {password: none}, url: 'db://me:hunter2@host'}")
    sweep = "-m hydra/sweeper=addbo hydra.sweep.dir=s hydra.sweeper.mlflow=false x=interval(0,1)"
    printed = []
    for trials, secret in ((2, "first-word"), (4, NEW)):
        Path("wanted").write_text(secret)
        words = *sweep.split(), f"hydra.sweeper.n_trials={trials}", f"db.password={secret}"
        done = subprocess.run([sys.executable, "app.py", *words], capture_output=True, text=True)
        assert done.returncode == 0 and "changed" not in done.stdout, done.stderr
        printed.append(done)
    assert len(trials_in("s", "done")) == 3
    best = addbo("best", "s", "--as-overrides")
    assert "db.password=${oc.env:ADDBO_SECRET_DB_PASSWORD}" in best.stdout
    assert_nowhere(["hunter2", "first-word", NEW], ["s"], best, *printed)


@pytest.mark.parametrize("has_source", [True, False])
def test_an_upgrade_removes_the_secrets_of_an_old_sweep(has_source, monkeypatch):
    shutil.copytree(ROOT / "tests/studies/secrets", ".", dirs_exist_ok=True)
    Path("bench.py").write_text(CHATTY)
    was = json.loads(Path("s/addbo-sweep.json").read_text())["studies"].popitem()[1]["config"]
    moved = was["task"]["root"], str(Path.cwd())
    Path("s/addbo-sweep.json").write_text(Path("s/addbo-sweep.json").read_text().replace(*moved))
    (study,) = Path("s").glob("study-*")
    with closing(sqlite3.connect(study / "study.db")) as db, db:
        db.execute("UPDATE meta SET value = replace(value, ?, ?)", moved)
    os.utime("bench.py", (0, 0))
    name = "PW" if has_source else "ADDBO_SECRET_PGPASSWORD"
    if not has_source:
        Path("study.yaml").unlink()
        monkeypatch.setenv("ADDBO_SECRET_TOKEN", "spelled-out")
    secrets = ["hunter2", "older-word", "spelled-out", "tracking-word"]

    read = [addbo(*words, study) for words in (["status"], ["best", "--command"], ["export"])]
    assert_nowhere(secrets, [], *read)
    assert f"variable {name}" in addbo("resume", "s", ok=False).stderr
    monkeypatch.setenv(name, NEW)
    done = addbo("resume", "s", "budget.trials=4")
    assert last_seen() == [NEW, f"--login=me:{NEW}", "--token=spelled-out", "4"]
    assert "changed" not in done.stderr
    assert_nowhere(secrets, ["s"], done)
    assert f'--login=me:"${name}"' in (study / "trials/2/command.sh").read_text()
    assert Study.open(study).best


@pytest.mark.parametrize(
    ("name", "value", "before", "kind"),
    [
        ("PW", "4", "", Kind.SECRET),
        ("A", "abc", "--db-password=", Kind.SECRET),
        ("A", "abc", "postgres://me:", Kind.SECRET),
        ("A", "ghp_16C7e42F292c6912E7710c8", "", Kind.SECRET),
        ("A", "hunter2", "", Kind.DOUBTFUL),
        ("THREADS", "4", "", Kind.SETTING),
        ("MAX_TOKENS", "1000000", "", Kind.SETTING),
        ("PASSWORD_FILE", "/run/secret", "", Kind.SETTING),
        ("DATASET", "cifar10", "", Kind.SETTING),
    ],
)
def test_a_variable_is_judged_by_its_name_and_its_value(name, value, before, kind):
    assert kind_of(name, value, before) is kind


@pytest.mark.parametrize(
    ("text", "secrets"),
    [
        ("--password=a b&c", ["a b&c"]),
        ("PGPASSWORD=abc psql --token 'd e' -x", ["abc", "d e"]),
        ("PW=abc;run", ["abc"]),
        ("host=h password=abc", ["abc"]),
        ('{"api_key": "abc", "n": {x}}', ["abc"]),
        ("Authorization: Bearer abc", ["abc"]),
        ("db://me:a@b@host/db?password=d&e=f", ["a@b", "d"]),
        ("--token={x} PW=$PW --eos-token=end --no-password db --secret=/run/key.pem", []),
        ("http://host:80/a@b --auth=trust password_encryption=md5", []),
    ],
)
def test_secrets_that_are_spelled_out_are_found(text, secrets):
    literals = Literals()
    concealed = literals.in_text(text)
    assert list(literals.found.values()) == secrets
    for name, value in literals.found.items():
        concealed = concealed.replace(f"${{oc.env:{name}}}", value)
    assert concealed == text


@pytest.mark.parametrize("password", ["abc", "a@b", "a/b#c", "a b:c", "1234"])
def test_a_password_is_hidden_and_revealed(password, monkeypatch):
    monkeypatch.setattr(os, "environ", {})
    url = f"mysql+pymysql://me:{password}@host:3306/db"
    assert urls.hidden(url) == "mysql+pymysql://me:***@host:3306/db"
    assert urls.revealed(urls.starred(url)) == url


def test_a_secret_that_is_printed_in_pieces_is_masked():
    with Path("out").open("wb") as out, masked(out.fileno(), Mask({NEW: "PW"})) as pipe:
        for piece in (b"\xff" * (2**20 - 3), *(bytes([byte]) for byte in NEW.encode() * 2)):
            os.write(pipe, piece)
    assert Path("out").read_bytes() == b"\xff" * (2**20 - 3) + b"${oc.env:PW}" * 2
