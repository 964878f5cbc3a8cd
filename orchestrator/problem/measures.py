"""The units in which programs print their results, and the conversion between them."""

import re
from dataclasses import dataclass
from fractions import Fraction

CLOCK = "m:ss"  # of a time like 1:02.50, which is held in seconds
MULTIPLES = {
    **dict.fromkeys(("k", "K", "thousand"), 10**3),
    **dict.fromkeys(("M", "million"), 10**6),
    **dict.fromkeys(("G", "billion"), 10**9),
    "T": 10**12,
}
SECONDS = {
    spelling: Fraction(size)
    for size, spellings in {
        "1e-12": "ps",
        "1e-9": "ns nsec nsecs nanos nanosecond nanoseconds",
        "1e-6": "us µs μs usec usecs micros microsecond microseconds",
        "1e-3": "ms msec msecs millis millisecond milliseconds",
        "1": "s sec secs second seconds",
        "60": "m min mins minute minutes",
        "3600": "h hr hrs hour hours",
        "86400": "d day days",
    }.items()
    for spelling in spellings.split()
}
_BYTES = re.compile(r"([kKMGT]i?)?(B|[Bb]ytes?)|[KMGT]i|[kmg]b")
_PREFIXED = re.compile(
    r"([nuµμmkKMGT]?)(Hz|Wh?|J|bps|b|(?i:bits?|flops?|iops|ops?|reqs?|[qrt]ps|it|tok|tokens?))"
)
_PREFIXES = {"": "1", "m": "1e-3", "n": "1e-9"} | dict.fromkeys("uµμ", "1e-6")
_PREFIXES |= {prefix: str(size) for prefix, size in MULTIPLES.items()}


class Measured(float):
    """A number, with the unit in which it was printed. That is empty if it had none."""

    unit: str

    def __new__(cls, value: float, unit: str = "") -> "Measured":
        number = super().__new__(cls, value)
        number.unit = unit
        return number


@dataclass(frozen=True)
class _Measure:
    """What a unit measures, and how much of that it is. For kB/s: bytes and time, and 1024."""

    kinds: tuple[str, ...]
    size: Fraction


def _simple(unit: str) -> _Measure | None:
    """The measure of a unit without a slash, or None if the unit is unknown."""
    if unit in MULTIPLES:
        return _Measure(("",), Fraction(MULTIPLES[unit]))
    case_matters = len(unit) <= 2 and not unit.islower()  # Ms is not ms, but Sec is sec
    if unit.lower() in SECONDS and not case_matters:
        return _Measure(("time",), SECONDS[unit.lower()])
    if _BYTES.fullmatch(unit):
        power = "BKMGT".index(unit[0].upper())
        return _Measure(("bytes",), Fraction(1024**power))
    if match := _PREFIXED.fullmatch(unit):
        prefix, base = match.groups()
        return _Measure((base.lower().removesuffix("s"),), Fraction(_PREFIXES[prefix]))
    return None


def _measure(unit: str) -> _Measure:
    """The measure of any unit, such as MB/s. An unknown one measures only itself."""
    if unit == CLOCK:
        unit = "s"
    parts = [_simple(part) or _Measure((part,), Fraction(1)) for part in unit.split("/")]
    measure, *divisors = parts
    for divisor in divisors:
        measure = _Measure(measure.kinds + divisor.kinds, measure.size / divisor.size)
    return measure


def is_unit(word: str) -> bool:
    """Whether a word that stands apart from a number is its unit, and not just the next word."""
    return any(map(_simple, word.split("/")))


def convert(value: float, unit: str, wanted: str) -> float | None:
    """The value in the wanted unit, or None if the two units measure different things."""
    if value == 0 or unit == wanted or {unit, wanted} == {CLOCK, ""}:
        return value
    source, target = _measure(unit), _measure(wanted)
    if source.kinds != target.kinds:
        return None
    converted = value * float(source.size / target.size)
    return float(f"{converted:.15g}")  # so 1.1 s is 1100 ms exactly
