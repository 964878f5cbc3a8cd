import configparser
import json
import subprocess
import tomllib
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

from helpers import ALONE, addbo, trials_in
from orchestrator import Choice, Float, Int
from orchestrator.errors import UserError
from orchestrator.execution.commands.command import Command
from orchestrator.execution.commands.template import Templates
from orchestrator.space.space import Space

TEXTS = [
    *("plain", "2", "", "a  b", " a ", "$(touch ran)", "`touch ran`", "$HOME", "a;touch ran", "*"),
    *("it's", '"a"', "C:\\temp\\", "a #b", "a: b", "a\nEOF\nb", "a\tb", "é€😀", "<a&b>]]>", "~"),
    *("off", "null", "3.10", "[1, 2]", "{v}", "- a", "a,b", "!a", "%s", "}", "'''", "\\'\"$`)"),
]
PARAMETERS = {"v": Choice(TEXTS), "codec": Choice(["z"]), "level": Int(1, 9), "x": Float(0, 1)}
TEMPLATES = Templates(PARAMETERS)
PRESENT = {"codec": "z", "trial_dir": "/t"}


def printed(words, values):
    done = subprocess.run(TEMPLATES.arguments(words, values), capture_output=True, text=True)
    assert not done.stderr and not Path("ran").exists()
    return done.stdout


@pytest.mark.parametrize("shell", ["sh", "bash"])
@pytest.mark.parametrize(
    "script",
    [
        "printf '<%s>' {v}",
        "printf '<%s>' \"{v}\"",
        "printf '<%s>' '{v}'",
        "printf %s '<'{v}\\>",
        "printf %s \"$(printf '<%s>' {v})\"",
        'printf %s "$(printf \'<%s>\' "{v}")"',
        "printf %s \"`printf '<%s>' {v}`\"",
        'a=`printf \'<%s>\' "{v}"`; printf %s "$a"',
        "printf %s \"$(case a in a) printf '<%s>' {v};; esac)\"",
        "printf '<%s>' \"${unset:-{v}}\"",
        "printf '<%s>' {v}>out; cat out",
        "# it's {v}\n: $((1 << 2)); printf '<%s>' {v} # \"",
        "cat <<EOF\n<{v}>\nEOF",
        "cat <<'EOF'\n<{v}>\nEOF",
        "cat <<-EOF\n\t$(printf '<%s>' {v})\n\tEOF",
        ": <<EOF\nit's\nEOF\nprintf '<%s>' {v}",
        "sh <<EOF\nprintf '<%s>' {v}\nEOF",
        "sh -c \"printf '<%s>' {v}\"",
        'env A=b bash -ec \'printf "<%s>" "{v}"\'',
        'sh -c \'printf "<%s>" "$1"\' sh {v}',
        "trap 'printf \"<%s>\" {v}' EXIT",
        "eval \"printf '<%s>' {v}\"",
    ],
)
def test_a_value_reaches_the_program_from_anywhere_in_a_script(shell, script):
    for text in TEXTS:
        assert printed([shell, "-c", script], {"v": text}).removesuffix("\n") == f"<{text}>"


@pytest.mark.parametrize(
    "start",
    [
        "env A=b sh -ec",
        "/bin/sh -ce",
        "bash -c -e --",
        "bash --norc -e -u -o pipefail -O extglob -c",
        "flock lock -c",
    ],
)
def test_a_script_is_known_however_its_shell_is_started(start):
    assert printed([*start.split(), "printf '<%s>' {v}"], {"v": "a  b"}) == "<a  b>"


def test_what_is_no_script_is_not_quoted():
    values = {"v": "echo a  b"}
    assert TEMPLATES.arguments(["gcc", "-c", "-D{v}"], values)[-1] == "-Decho a  b"
    assert printed(["sh", "-c", 'printf %s "$1"', "sh", "{v}"], values) == "echo a  b"
    assert printed(["sh", "-c", "{v}"], values) == printed(["sh", "-c", "{v:raw};"], values)


def test_the_words_after_a_host_are_a_script():
    words = TEMPLATES.arguments(["ssh", "-i", "{v}", "host", "run", "{v}"], {"v": "a b"})
    assert words == ["ssh", "-i", "a b", "host", "run", "'a b'"]


@pytest.mark.parametrize(
    ("script", "output"),
    [
        ("printf '<%s>' {flags}", "<-a><b $c>"),
        ("sh -c \"printf '<%s>' {flags}\"", "<-a><b $c>"),
        ("printf '<%s>' \"{flags}\" F={flags}", "<-a 'b $c'><F=-a 'b $c'>"),
    ],
)
def test_flags_are_words_where_they_stand_alone(script, output):
    assert printed(["sh", "-c", script], {"flags": ["-a", "b $c"]}) == output


def test_arithmetic_takes_numbers_only():
    assert printed(["sh", "-c", "echo $(({level} * (1 + 1)))"], {"level": -3}) == "-6\n"
    with pytest.raises(UserError, match="arithmetic"):
        TEMPLATES.arguments(["sh", "-c", "echo $(({v}))"], {"v": "$(touch ran)"})


def test_a_folder_with_a_space_and_its_neighbour_survive_a_study():
    for folder in ("my", "my project"):
        Path(folder).mkdir()
    Path("my project/c.json.in").write_text('{"dir": "{trial_dir}", "v": {v}}')
    task = {
        "setup": ["sh", "-c", "mkdir {trial_dir}/cache"],
        "command": ["sh", "-c", "echo {v} > {trial_dir}/seen; echo lag 7ms"],
        "teardown": ["sh", "-c", "rm -r {trial_dir}/cache"],
        "files": {"c": "c.json.in"},
        "read": {"lag": r"lag (\d+)"},
        "space": {"v": {"choice": ["$(touch ran)"]}},
    }
    Path("my project/study.yaml").write_text(yaml.safe_dump({"task": task}))
    addbo("run", "my project/study.yaml", *ALONE, "budget.trials=1", "out=my project/s")
    folder = Path("my project/s/trials/0").resolve()
    assert trials_in("my project/s")[0].value == 7 and Path("my").exists()
    assert (folder / "seen").read_text() == "$(touch ran)\n" and not (folder / "cache").exists()
    assert json.loads((folder / "c").read_text()) == {"dir": str(folder), "v": "$(touch ran)"}


def xml_of(text):
    root = ElementTree.fromstring(text)
    return root.attrib | {child.tag: child.text or "" for child in root}


def script_of(text):
    return {"v": subprocess.check_output(["sh", "-c", text + '\nprintf %s "$v"'], text=True)}


def python_of(text):
    exec(text, names := {})
    return {"v": names["v"]}


READERS = {
    "json": json.loads,
    "yaml": yaml.safe_load,
    "toml": tomllib.loads,
    "xml": xml_of,
    "sh": script_of,
    "py": python_of,
}


def read_back(suffix, template, values):
    return READERS[suffix](TEMPLATES.lines(template, values, [f"c.{suffix}.in"]))


@pytest.mark.parametrize(
    ("suffix", "template"),
    [
        *(("json", f'{{"v": {place}}}') for place in ("{v}", '"{v}"')),
        *(("yaml", f"v: {place} # {{v}}\n") for place in ("{v}", '"{v}"', "'{v}'")),
        ("yaml", "{ v: {v} }"),
        ("yaml", "v: |-\n  {v}\n"),
        ("yaml", "v: >-\r\n  {v}\r\n"),
        *(("toml", f"v = {q}{{v}}{q} # {{v}}\n") for q in ("", '"', "'", '"""', "'''")),
        *(("xml", f"<a v={q}{{v}}{q}><!-- {{v}} --></a>") for q in "'\""),
        ("xml", "<a><v>{v}</v></a>"),
        ("xml", "<a><v><![CDATA[{v}]]></v></a>"),
        ("sh", "v={v}"),
        *(("py", f"# it's\nv = {q}{{v}}{q}") for q in "'\""),
    ],
)
def test_a_file_gives_the_value_back(suffix, template):
    for text in TEXTS:
        assert read_back(suffix, template, {"v": text}) == {"v": text}


def test_text_around_a_value_stays_in_yaml():
    for text in TEXTS:
        assert read_back("yaml", "- a {v} b\n", {"v": text}) == [f"a {text} b"]


@pytest.mark.parametrize(
    ("suffix", "template"),
    [
        ("json", '{"a": {x}, "b": [{w}], "c": {on}, "d": {size}, "e": {x:.1f}, "f": {map}}'),
        ("yaml", "a: {x}\nb: [{w}]\nc: {on}\nd: {size}\ne: {x:.1f}\nf: {map}"),
        ("toml", "a = {x}\nb = [{w}]\nc = {on}\nd = {size}\ne = {x:.1f}\nf = {map}"),
    ],
)
def test_values_keep_their_types(suffix, template):
    more = {"w": Float(0, 1), "on": Choice([True, False]), "size": Int("1MB", "1GB")}
    templates = Templates(Space(PARAMETERS | more | {"map": Choice([{"k": [1]}])}).parameters)
    values = {"x": 1e-05, "w": [1e-07, 0.5], "on": True, "size": 2**21, "map": {"k": [1]}}
    found = READERS[suffix](templates.lines(template, values, [f"c.{suffix}"]))
    assert found == {"a": 1e-05, "b": [1e-07, 0.5], "c": True, "d": "2MB", "e": 0, "f": {"k": [1]}}


def test_an_option_that_cannot_be_written_is_refused_before_any_trial():
    templates = Templates({"v": Choice([1, None])})
    with pytest.raises(UserError, match="TOML, which has no null"):
        Command(["true"], templates, files={"c.toml": "v = {v}"}).check(Path())


def test_an_ini_file_gives_the_value_back_or_refuses_it():
    for text in set(TEXTS) - {" a "}:
        parser = configparser.ConfigParser(interpolation=None)
        parser.read_string(TEMPLATES.lines("[a]\nv = {v}\n", {"v": text}, ["c.ini"]))
        assert dict(parser["a"]) == {"v": text}
    with pytest.raises(UserError, match="INI"):
        TEMPLATES.lines("[a]\nv = {v}\n", {"v": " a "}, ["c.ini"])


@pytest.mark.parametrize(
    ("name", "template", "text", "filled"),
    [
        ("db.conf", "a = '{v}/x'", "it's C:\\t", "a = 'it''s C:\\\\t/x'"),
        ("postgresql.conf", "a = {v}", "a b", "a = 'a b'"),
        ("postgresql.conf", "a = {v}", "128MB", "a = 128MB"),
        ("redis.conf", "save {v}", "900 1", "save 900 1"),
        ("nginx.conf", "a {v};", "a #b", 'a "a #b";'),
        ("my.cnf", "[a]\nb = {v}", "C:\\t", '[a]\nb = "C:\\\\t"'),
        ("c.properties", "a={v}", " C:\\é", "a=\\ C:\\\\\\u00e9"),
        ("c.sql", "SET a = '{v}';", "it's", "SET a = 'it''s';"),
        ("notes", "a '{v}'", "it's #", "a 'it's #'"),
        ("run", "#!/usr/bin/env bash\necho {v}", "a b", "#!/usr/bin/env bash\necho 'a b'"),
        ("c.json", '\ufeff{"a": {v:raw}}', "[1]", '\ufeff{"a": [1]}'),
    ],
)
def test_other_formats(name, template, text, filled):
    assert TEMPLATES.lines(template, {"v": text}, [name]) == filled


@pytest.mark.parametrize(
    ("suffix", "template", "expected"),
    [
        ("json", '{"c": "{codec}", "l": {level}}', {"c": "z"}),
        ("json", '{"l": {level}, "m": "{level}", "a": 1}', {"a": 1}),
        ("json", '{\n "c": "{codec}",\n "l": {level},\n "m": {x}\n}', {"c": "z"}),
        ("json", '{"a": [{level}, 1, {x}], "b": {"l": {level}}}', {"a": [1], "b": {}}),
        ("json", '{"a": "l={level} c={codec}"}', {"a": "c=z"}),
        ("json", '[\n {"name": "l", "value": {level}},\n 1\n]', [1]),
        ("yaml", "a: {c: {codec}, l: {level}}\nl: {level} # {codec}\n", {"a": {"c": "z"}}),
        ("yaml", "- l: {level}\n  c: {codec}\n- {x}\n- l: {level}\n", [{"c": "z"}]),
        ("yaml", "a: -c {codec} -l {level}\nb: |\n  l {level}\n  c\n", {"a": "-c z", "b": "c\n"}),
        ("yaml", "- {name: l, value: {level}}\n- -l\n- {level}\n- [--level, {level}, 1]", [[1]]),
        ("toml", "l = {level}\na = {c = '{codec}', l = {level}}\n", {"a": {"c": "z"}}),
        ("toml", "a = [\n 1, # one\n {level}, # two\n]\n", {"a": [1]}),
        ("xml", '<a c="{codec}" l="{level}"><m>{level}</m><n>1</n></a>', {"c": "z", "n": "1"}),
        ("xml", '<a>\n <p name="l" value="{level}"/>\n <c>{codec}</c>\n</a>\n', {"c": "z"}),
        ("sh", "v=a \\\n w={level}\nv=$v{codec}; w={level}", {"v": "az"}),
    ],
)
def test_an_absent_parameter_leaves_a_sound_file(suffix, template, expected):
    assert read_back(suffix, template, PRESENT) == expected


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("codec={codec} level={level}", "codec=z"),
        ('level="{level}" codec={codec}', "codec=z"),
        ("codec = {codec}, level = {level}", "codec = z"),
        ("level: {level}, codec: {codec}", "codec: z"),
        ("codec={codec};level={level};a=1", "codec=z;a=1"),
        ("--options=level={level},codec={codec}", "--options=codec=z"),
        ("--options={level},{codec}", "--options=z"),
        ("--use={codec}:{level}", "--use=z"),
        ("--level {level} --codec {codec}", "--codec z"),
        ("--fast {level} {codec}", "--fast z"),
        ("f(codec={codec}, level={level})", "f(codec=z)"),
    ],
)
def test_an_absent_parameter_takes_no_other_with_it(text, left):
    assert TEMPLATES.lines(f"{text}\nl {{level}} # {{codec}}\n", PRESENT) == left + "\n"
    assert TEMPLATES.arguments(["run", text], PRESENT) == ["run", left]
    assert TEMPLATES.variable(text, PRESENT) == left


def test_an_absent_parameter_takes_its_option_and_its_path():
    words = ["run", "--level", "{level}", "--fast", "{level}", "{trial_dir}/{level}"]
    assert TEMPLATES.arguments(words, PRESENT) == ["run", "--fast"]
    script = "printf '<%s>' \"-l={level}\" --level '{level}' {trial_dir}/{level} {codec},{level}"
    assert printed(["sh", "-c", script], PRESENT) == "<z>"


def test_an_argument_that_is_json_stays_json():
    words = ["run", '{"v": "{v}", "l": {level}}']
    assert json.loads(TEMPLATES.arguments(words, {"v": "C:\\t"})[1]) == {"v": "C:\\t"}
