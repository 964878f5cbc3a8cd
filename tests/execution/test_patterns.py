import re
from pathlib import Path

import pytest

from orchestrator.execution.commands.command import Command
from orchestrator.execution.processes.process import TrialFailure

LOSS, TIME, SECONDS = r"loss = ([\d.]+)", r"time ([\d.]+)", r"([\d.]+) s"


def read(output, needed=(), **patterns):
    Path("stdout.txt").write_text(output)
    Path("stderr.txt").touch()
    compiled = {name: re.compile(text, re.MULTILINE) for name, text in patterns.items()}
    return Command([], read=compiled).result(Path(), needed)


@pytest.mark.parametrize(
    ("output", "pattern", "value", "unit"),
    [
        ("loss = 0.01\nloss = -0.3", LOSS, -0.3, ""),
        ("loss = 0.01\nloss = −0.3", r"loss = (?P<loss>\d+\.\d+)$", -0.3, ""),
        ("loss = 0.01\nloss = -0.3", r"(?<=loss = )[\d.]+", -0.3, ""),
        ("LOSS = 0.01\nLOSS = -0.3", r"(?i)loss = (\d+(\.\d+)?)", -0.3, ""),
        ("loss = 10.5\nloss =  9.5", LOSS, 9.5, ""),
        ("loss = nan\nloss = 0.2.", LOSS, 0.2, ""),
        ("loss = 0.5, a\nloss = 1e-3, a", LOSS + ",", 0.001, ""),
        ("loss = 0.5\rloss = .25", LOSS, 0.25, ""),
        ("loss = 0.3 k=5", LOSS, 0.3, ""),
        ("loss = 0.3 runs/a", LOSS, 0.3, ""),
        ("loss: -0.3", r"loss\D+([\d.]+)", -0.3, ""),
        ("loss = 1.5D+03", LOSS, 1500, ""),
        ("loss = 1.5 × 10^-3", LOSS, 0.0015, ""),
        ("0.5\n-0.25", r"^([\d.]+)$", -0.25, ""),
        ("time 0,84", TIME, 0.84, ""),
        ("time 1:02.50", TIME, 62.5, "m:ss"),
        ("time 1:01:02", TIME, 3662, "m:ss"),
        ("time 1m2.500s", TIME, 62.5, "s"),
        ("time 1h 2min 3s", TIME, 3723, "s"),
        ("real\t1m2,500s", r"real\s+\d+m([\d.,]+)s", 62.5, "s"),
        ("1:02.50elapsed", r"([\d.]+)elapsed", 62.5, "m:ss"),
        ("time 12.5k", TIME, 12500, ""),
        ("time 1.2 million", TIME, 1.2e6, ""),
        ("time 12.5k", TIME + "k", 12.5, "k"),
        ("time 1_234_567", TIME, 1234567, ""),
        ("time 1'234.5", TIME, 1234.5, ""),
        ("time 1\u202f234,5", TIME, 1234.5, ""),
        ("time 12,34,567", TIME, 1234567, ""),
        ("time 0x1F", TIME, 31, ""),
        ("time 1.5ms", r"time (\S+)", 1.5, "ms"),
        ("-0.3 s", SECONDS, -0.3, "s"),
        ("1,234.5 s", SECONDS, 1234.5, "s"),
        ("1.5e-05 s", SECONDS, 1.5e-5, "s"),
        ("took 1,234.5 s", r"took.*([\d.]+) s", 1234.5, "s"),
        ("step 10 123.4 s", SECONDS, 123.4, "s"),
        ("b=5", r"a=(\d+)|b=(\d+)", 5, ""),
        ("time 12.5k/s", TIME, 12500, "/s"),
        ("run-3 s", SECONDS, 3, "s"),
        ("p99:12.5 s", SECONDS, 12.5, "s"),
        ("lag 7ms", r"lag (\d+)", 7, "ms"),
        ("lag 7.5 MB/s", r"lag (\d+)", 7.5, "MB/s"),
        ("0.25\ndone 3", r"(\d+\.\d+)", 0.25, ""),
        ("12,345,678", r"^\d+,(\d+),", 345, ""),
        ("12,345,678", r"^(\d+),", 12, ""),
        ("12,5,abc", r"^(\d+),", 12, ""),
        ("loss = 1,234.5, a", LOSS + ",", 1234.5, ""),
        ("row,12,5", r"row,([\d.]+)", 12, ""),
        ("worker 3:45.2", r"worker \d+:([\d.]+)", 45.2, ""),
        ("row 12 345", r"row (\d+) \d+", 12, ""),
        ("row 12 345", r"row \d+ (\d+)", 345, ""),
    ],
)
def test_the_whole_of_the_last_number_is_read(output, pattern, value, unit):
    found = read(output, x=pattern)["x"]
    assert (found, found.unit) == (value, unit)


@pytest.mark.parametrize(
    ("line", "pattern"),
    [
        *((f"loss = {text}", LOSS) for text in ("nan", "-nan(ind)", "Inf", "None", "N/A", "1e999")),
        *((f"loss = {text}", LOSS) for text in ("1,234", "1.234,5", "1.2.3", "1 234.5", "1m30")),
        ("nan s", SECONDS),
        ("1 234.5 s", SECONDS),
        ("loss = 12ab", r"loss = (\w+)"),
    ],
)
def test_what_is_not_clearly_one_number_fails_and_shows_the_line(line, pattern):
    with pytest.raises(TrialFailure, match=re.escape(f"in the line: {line}") + "$"):
        read(f"loss = 0.01 s\n{line}\nbye\n", x=pattern)


def test_a_metric_that_does_not_count_is_kept_as_text():
    found = read("v 1.2.3 loss = 2", ["loss"], loss=LOSS, version=r"v ([\d.]+)", other="no")
    assert found == {"loss": 2, "version": "1.2.3"}
