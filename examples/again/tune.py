"""Tunes LZMA for one machine's logs, and then for another's: from nothing, and from the first.

A log has three columns, and each is compressed with seven settings of its own.
"""

import lzma
import random
import struct
from functools import partial
from itertools import accumulate
from typing import Any

from orchestrator import Choice, Int, Study

Log = dict[str, bytes]  # by column

ROWS = 1_500
FINDERS = {"hc4": lzma.MF_HC4, "bt2": lzma.MF_BT2, "bt4": lzma.MF_BT4}
SETTINGS: dict[str, Int | Choice] = {
    "delta": Int(0, 4, default=0),  # subtract the byte that lies so far back; 0 is off
    "lc": Int(0, 4, default=3),
    "lp": Int(0, 4, default=0),
    "pb": Int(0, 4, default=2),
    "nice_len": Int(5, 273, log=True, default=64),
    "depth": Int(1, 64, log=True, default=48),
    "finder": Choice(list(FINDERS), default="bt4"),
}
COLUMNS = ["times", "readings", "messages"]
SPACE = {f"{column}.{name}": kind for column in COLUMNS for name, kind in SETTINGS.items()}


def make_log(*, interval: int, jitter: int, words: str) -> Log:
    rng = random.Random(0)
    times = accumulate(interval + rng.randint(0, jitter) for _ in range(ROWS))
    readings = accumulate(rng.randint(-jitter, jitter) for _ in range(ROWS))
    return {
        "times": struct.pack(f"<{ROWS}I", *times),
        "readings": struct.pack(f"<{ROWS}h", *readings),
        "messages": " ".join(rng.choices(words.split(), k=ROWS)).encode(),
    }


def compress(data: bytes, settings: dict[str, Any]) -> bytes:
    coder = {name: settings[name] for name in ("lc", "pb", "nice_len", "depth")}
    coder["lp"] = min(settings["lp"], 4 - settings["lc"])  # LZMA allows four bits for the two
    coder |= {"id": lzma.FILTER_LZMA2, "mf": FINDERS[settings["finder"]], "dict_size": 2**14}
    delta = [{"id": lzma.FILTER_DELTA, "dist": settings["delta"]}] if settings["delta"] else []
    return lzma.compress(data, lzma.FORMAT_RAW, filters=[*delta, coder])


def compressed_size(log: Log, params: dict[str, Any]) -> int:
    size = 0
    for column, data in log.items():
        settings = {name: params[f"{column}.{name}"] for name in SETTINGS}
        size += len(compress(data, settings))
    return size


def tuned(log: Log, trials: int, related: Study | None = None) -> Study:
    study = Study(SPACE, related=related)
    study.optimize(partial(compressed_size, log), trials=trials)
    return study


def least_size(study: Study, trials: int) -> float:
    return min(trial.value for trial in study.trials[:trials] if trial.value is not None)


def main(earlier_trials: int = 40, trials: int = 20) -> None:
    thermometer = make_log(interval=60, jitter=2, words="ok ok ok ok warm cold")
    engine = make_log(interval=900, jitter=25, words="idle run stall start stop fault=7 fault=12")

    earlier = tuned(thermometer, earlier_trials)
    cold = tuned(engine, trials)
    taught = tuned(engine, trials, related=earlier)

    print("The engine's log in bytes, at best so far. Trial 1 has the defaults.")
    print("Trials  From nothing  From the thermometer's study")
    for count in [1, 2, *range(5, trials + 1, 5)]:
        print(f"{count:6}  {least_size(cold, count):12,.0f}  {least_size(taught, count):28,.0f}")
    print(f"That is one seed, and leaves out the {earlier_trials} trials of the earlier study.")
    print(f"Agreement of the earlier study: {taught.related[0].agreement}")


if __name__ == "__main__":
    main()
